"""Which track is heard, and how its channels are mixed."""

import numpy as np
import pytest

from antiphon_server.errors import Reason
from antiphon_server.media.decoding import Input
from antiphon_server.media.pipeline import Order
from tests.server.media.recordings import Track, hear, recording
from tests.server.media.signals import (
    FILES,
    audio_format,
    collect,
    error_db,
    ffmpeg_file,
    sample_file,
    sweep,
)
from tests.server.media.test_bad_audio import assert_refused

VOICE = sweep(2, 16_000)
NOISE = np.random.default_rng(0).normal(0, 0.02, len(VOICE)).astype(np.float32)


def pitch_hz(heard):
    return np.abs(np.fft.rfft(heard.samples, 16_000)).argmax()


def three_tracks(container, codec, default):
    tracks = [Track(codec, [(0, 0.5)], 300 + 200 * n, n == default) for n in range(3)]
    fragments = {"movflags": "empty_moov+frag_keyframe"} if container == "mp4" else {}
    return recording(container, *tracks, picture_s=0, options=fragments)


@pytest.mark.parametrize(
    ("container", "codec", "default"),
    [("matroska", "flac", 1), ("mp4", "aac", 2), ("mpegts", "ac3", None), ("asf", "wmav2", None)],
)
async def test_the_default_track_is_read_unless_another_is_chosen(container, codec, default):
    data = three_tracks(container, codec, default)
    heard = await hear(data)
    assert pitch_hz(heard) == 300 + 200 * (default or 0)
    [notice] = heard.notices
    assert f"3 audio tracks, 0 to 2, and only track {default or 0}" in notice
    for track in range(3):
        heard = await hear(data, track=track)
        assert (pitch_hz(heard), heard.notices) == (300 + 200 * track, [])
    for track in (3, -1):
        words = f"audio_track is {track}.*3 audio tracks, 0 to 2"
        await assert_refused(hear(data, track=track), words, Reason.INVALID_CONFIG)


@pytest.mark.parametrize("name", FILES)
async def test_a_file_of_one_track_has_no_other(name):
    await assert_refused(hear(sample_file(name), track=1), "one audio track", Reason.INVALID_CONFIG)


async def test_headerless_audio_is_track_zero():
    async def decode(track):
        with Input(audio_format("MULAW"), Order(8000, track=track)) as decoder:
            return sum(map(len, await collect(decoder.read(bytes(800)))))

    assert await decode(0) == 800
    await assert_refused(decode(1), "one audio track", Reason.INVALID_CONFIG)


async def mixed(*channels):
    return await hear(ffmpeg_file(np.stack(channels, axis=1), 16_000, "wav", "pcm_f32le"))


@pytest.mark.parametrize(
    "gains", [(1, -1), (-0.8, 1), (1, 1, -1, -1), (1, -1, 0, 0, 0, 0), (1, -0.5, -0.5)], ids=str
)
async def test_channels_that_would_cancel_are_heard(gains):
    heard = await mixed(*(gain * VOICE + np.roll(NOISE, 99 * n) for n, gain in enumerate(gains)))
    expected, actual = np.abs(gains).mean() * VOICE[1600:], heard.samples[1600:]
    assert min(error_db(actual, expected), error_db(-actual, expected)) < -20
    assert ["out of phase" in notice for notice in heard.notices] == [True]


async def test_the_mix_follows_a_change_of_phase():
    left = np.tile(VOICE, 3)
    heard = await mixed(left, np.concatenate([VOICE, -VOICE, VOICE]))
    for part in np.split(heard.samples, 3):
        assert error_db(part[12_000:], VOICE[12_000:]) < -60


@pytest.mark.parametrize("right", [VOICE[::-1], 0 * VOICE, 0.3 * VOICE + NOISE])
async def test_ordinary_channels_are_averaged_with_no_notice(right):
    heard = await mixed(VOICE, right)
    assert error_db(heard.samples, (VOICE + right) / 2) < -60
    assert not heard.notices
