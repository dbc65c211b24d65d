"""A recording that ends too soon gives its audio. Damage before its end is an error."""

from functools import cache

import numpy as np
import pytest

from antiphon_server.errors import CallError
from antiphon_server.media.decoding import Input
from antiphon_server.media.pipeline import Order
from antiphon_server.media.readers.source import CutOffError
from tests.server.media.recordings import hear
from tests.server.media.signals import DETECT, FILES, decode_whole, ffmpeg_file, joined, sweep
from tests.server.media.test_bad_audio import assert_refused, each_way
from tests.server.media.test_wav import PCM, SAMPLES, wav

KINDS = FILES | {
    "flac.ogg": (16_000, "ogg", "flac", {"page_duration": "100000"}),
    "plain.wma": (16_000, "asf", "wmav2", {}),
    "alac.m4a": (16_000, "ipod", "alac", {"movflags": "faststart"}),
    "ima.caf": (16_000, "caf", "adpcm_ima_qt", {}),
}
# In these, one byte is as good as another, so a loss in the middle looks like one at the end.
UNFRAMED = ("pcm.wav", "adpcm.wav", "live.wav", "pcm.aiff", "pcm.caf", "pcm.au")


@cache
def recorded(name):
    rate_hz, container, codec, options = KINDS[name]
    noise = np.random.default_rng(0).normal(0, 0.02, 3 * rate_hz).astype(np.float32)
    live = name.startswith("live")
    return ffmpeg_file(
        sweep(3, rate_hz) + noise, rate_hz, container, codec, live=live, options=options
    )


async def until_cut(data, *, whole):
    blocks = []
    with Input(DETECT, Order(8000)) as input, pytest.raises(CutOffError):
        for part in [input.read(data)] if whole else [input.feed(data), input.finish()]:
            async for block in part:
                blocks.append(block)
    return joined(blocks)


@pytest.mark.parametrize("name", KINDS)
async def test_all_the_audio_before_the_cut_is_given(name):
    data = recorded(name)
    intact = await decode_whole(data, rate_hz=8000)
    for share in 0.7, 0.95:
        cut = data[: int(share * len(data)) | 1]
        samples = await until_cut(cut, whole=True)
        np.testing.assert_array_equal(await until_cut(cut, whole=False), samples)
        assert len(samples) / 8000 == pytest.approx(3 * share, abs=0.45)
        np.testing.assert_array_equal(samples[:-1500], intact[: len(samples) - 1500])


@each_way
@pytest.mark.parametrize("name", [name for name in KINDS if name not in UNFRAMED])
async def test_a_loss_in_the_middle_is_not_taken_for_a_missing_end(name, decode):
    data, rng = recorded(name), np.random.default_rng(0)
    for at in rng.integers(0.3 * len(data), 0.6 * len(data), 3):
        with pytest.raises(CallError, match="corrupt"):
            await decode(data[:at] + data[at + 601 :])


@each_way
async def test_whole_frames_that_are_lost_are_not_taken_for_a_missing_end(decode):
    frames = recorded("plain.flac").split(b"\xff\xf8\x59")
    assert len(frames) > 20
    del frames[10]
    await assert_refused(decode(b"\xff\xf8\x59".join(frames)), "corrupt")


@each_way
@pytest.mark.parametrize("name", ["plain.mp3", "opus.ogg", "live.webm", "live.aac", "plain.flac"])
async def test_a_cut_that_another_recording_follows_is_damage(name, decode):
    data = recorded(name)
    await assert_refused(decode(data[: len(data) // 2 | 1] + data), "corrupt")


@pytest.mark.parametrize("name", [name for name in KINDS if name not in (*UNFRAMED, "ima.caf")])
async def test_zeros_that_run_to_the_end_are_a_missing_end_and_others_are_damage(name):
    data = recorded(name)
    at = int(0.7 * len(data))
    for zeros in (10_000 if name == "live.mp3" else len(data) - at), 100_000:  # less is padding
        for whole in True, False:
            samples = await until_cut(data[:at] + bytes(zeros), whole=whole)
            assert len(samples) / 8000 == pytest.approx(2.1, abs=0.5)
    holed = data[:at] + bytes(len(data) - at - 1500) + data[-1500:]
    if name not in ("plain.wma", "live.ac3") and len(data) - at > 3000:
        await assert_refused(decode_whole(holed), "corrupt")


@pytest.mark.parametrize("name", ["pcm.aiff", "pcm.au", "pcm.caf"])
async def test_audio_that_a_header_does_not_count_is_not_dropped_in_silence(name):
    data = recorded(name)
    for whole in True, False:
        assert len(await until_cut(data + b"\x81\x02" * 4000, whole=whole)) >= 3 * 8000
    assert len(await decode_whole(data + bytes(4000))) >= 3 * 16_000


async def test_an_m4a_that_never_got_its_index_says_why_it_cannot_be_read():
    data = ffmpeg_file(sweep(1, 16_000), 16_000, "ipod", "aac")
    await assert_refused(decode_whole(data[: len(data) // 2]), "before its index, without which")


async def test_a_wav_header_that_its_recorder_never_brought_up_to_date_loses_nothing():
    heard = await hear(wav(PCM[:640]) + PCM[640:])
    np.testing.assert_allclose(heard.samples, SAMPLES, atol=1e-4)
    assert ["past the length in its WAV header" in notice for notice in heard.notices] == [True]
