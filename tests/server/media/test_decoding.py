import json
import tracemalloc

import numpy as np
import pytest

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.decoding import Input, is_longer
from antiphon_server.media.encoding import open_encoder
from antiphon_server.media.formats import to_pcm16
from antiphon_server.media.pipeline import Order
from tests.server.media.signals import (
    DETECT,
    FILES,
    audio_format,
    collect,
    cut_at,
    decode_stream,
    decode_whole,
    error_db,
    ffmpeg_file,
    ffmpeg_samples,
    joined,
    pieces,
    sample_file,
    sweep,
    tone,
)

PCM_16K = audio_format("PCM_S16LE", 16_000)


def open_stream(format=DETECT, rate_hz=16_000):
    return Input(format, Order(rate_hz))


async def test_every_corpus_file_has_its_manifests_length(corpus):
    lines = (corpus / "formats" / "manifest.jsonl").read_text().splitlines()
    assert lines
    for entry in map(json.loads, lines):
        data = (corpus / "formats" / entry["file"]).read_bytes()
        native = {"rate_hz": entry["rate"], "separate_channels": True}
        whole = await decode_whole(data, **native)
        assert len(whole) == entry["frames"], entry["file"]
        assert whole.shape[1] == entry["channels"] or not len(whole)
        if entry["file"].endswith(".m4a"):  # its index is last
            with pytest.raises(CallError, match="Recognize"):
                await decode_stream(pieces(data, 997), **native)
        else:
            np.testing.assert_array_equal(await decode_stream(pieces(data, 997), **native), whole)


@pytest.mark.parametrize("name", FILES)
async def test_every_container_is_detected_and_gives_its_audio(name):
    decoded = (await decode_whole(sample_file(name)))[:, 0]
    expected = sweep(1, 16_000)
    assert 0 <= len(decoded) - len(expected) < 2400  # some can't say what is the codec's padding
    start = np.correlate(decoded, expected, "valid").argmax()
    assert error_db(decoded[start : start + len(expected)], expected) < -18


@pytest.mark.parametrize("name", FILES)
async def test_the_audio_is_the_same_however_the_bytes_are_cut(name):
    data, rng = sample_file(name), np.random.default_rng(list(name.encode()))
    whole = await decode_whole(data)
    for count in 0, 1, 2, 3, 5, 8, 13, 20:
        parts = cut_at(data, [*rng.integers(0, 120, count), *rng.integers(0, len(data), count)])
        np.testing.assert_array_equal(await decode_stream(parts), whole)


@pytest.mark.parametrize("encoding", ["PCM_S16LE", "MULAW", "WAV", "FLAC", "MP3", "OGG_OPUS"])
async def test_a_byte_at_a_time_works(encoding):
    format = audio_format(encoding, 8000, 2)
    encoder = open_encoder(format, streaming=True)
    data = encoder.encode(sweep(0.05, 8000)) + encoder.finish()
    whole = await decode_whole(data, format)
    assert len(whole) >= 800
    np.testing.assert_array_equal(await decode_stream(pieces(data, 1), format), whole)


@pytest.mark.parametrize("encoding", ["PCM_F32LE", "ALAW", "WAV", "FLAC", "MP3", "OGG_OPUS"])
async def test_feed_gives_all_that_the_bytes_so_far_hold(encoding):
    format = audio_format(encoding, 48_000, 1)
    encoder = open_encoder(format, streaming=True)
    first, rest = np.split(sweep(1, 48_000), [4800])
    data, frames = b"", 0
    with open_stream(format, 48_000) as decoder:
        for samples in [first, *pieces(rest, 1920)]:
            chunk = encoder.encode(samples)
            data += chunk
            frames += len(joined(await collect(decoder.feed(chunk))))
            assert frames == len(ffmpeg_samples(data, format)) > 0


async def test_live_webm_gives_each_block_as_it_arrives():
    data = sample_file("live.webm")
    # The header has random ids, which now and then look like the start of a block.
    clusters = range(data.index(b"\x1f\x43\xb6\x75"), len(data))
    blocks = [at for at in clusters if data[at] == 0xA3 and data[at + 3] == 0x81]
    assert len(blocks) >= 49
    frames = []
    with open_stream(rate_hz=48_000) as decoder:
        for part in cut_at(data, blocks[1:49])[:-1]:
            frames.append(len(joined(await collect(decoder.feed(part)))))
    assert frames == [960 - 312] + [960] * 47  # 20 ms each, less the codec's delay


@pytest.mark.parametrize("from_hz", [8000, 11_025, 44_100])
async def test_the_clock_does_not_drift_however_often_it_is_flushed(from_hz):
    samples = tone(200, 1, from_hz)
    sizes = np.random.default_rng(0).integers(1, from_hz // 100, 150)
    blocks, sent = [], 0
    with open_stream(audio_format("PCM_S16LE", from_hz)) as decoder:
        for part in cut_at(samples, 6 + sizes.cumsum()):
            blocks += await collect(decoder.feed(to_pcm16(part))) + await collect(decoder.flush())
            sent += len(part)
            assert abs(sum(map(len, blocks)) - sent * 16_000 / from_hz) <= 0.5
        assert not await collect(decoder.finish())
    assert error_db(joined(blocks)[:, 0], tone(200, 1, 16_000)) < -25


async def test_channels_are_mixed_unless_they_are_to_be_separate():
    stereo = np.stack([tone(300, 0.2, 16_000), tone(700, 0.2, 16_000)], axis=1)
    data, format = stereo.tobytes(), audio_format("PCM_F32LE", 16_000, 2)
    np.testing.assert_array_equal(await decode_whole(data, format, separate_channels=True), stereo)
    np.testing.assert_allclose((await decode_whole(data, format))[:, 0], stereo.mean(1), atol=1e-7)


async def test_too_many_channels_can_be_mixed_but_not_separated():
    format = audio_format("MULAW", channels=9)
    assert (await decode_whole(bytes(900), format)).shape == (200, 1)
    with pytest.raises(CallError, match=r"9 channels.*at most 8") as refusal:
        await decode_whole(bytes(900), format, separate_channels=True)
    assert refusal.value.reason is Reason.LIMIT_EXCEEDED


async def test_an_m4a_with_its_index_last_is_read_whole_but_not_as_a_stream():
    data = ffmpeg_file(sweep(1, 16_000), 16_000, "ipod", "aac")
    assert len(await decode_whole(data)) >= 16_000
    with open_stream() as decoder, pytest.raises(CallError, match=r"index.*Recognize") as refusal:
        await collect(decoder.feed(data[:100]))
    assert refusal.value.reason is Reason.UNSTREAMABLE_AUDIO


async def test_the_bytes_decide_between_containers():
    data = sample_file("live.webm")
    mislabelled = await decode_stream([data], audio_format("OGG_OPUS", 8000))
    np.testing.assert_array_equal(mislabelled, await decode_whole(data))


async def test_mp3_files_joined_end_to_end_may_differ_in_rate():
    files = [ffmpeg_file(sweep(1, hz), hz, "mp3", "libmp3lame") for hz in (44_100, 8000)]
    decoded = await decode_whole(b"".join(files))
    assert error_db(decoded[:, 0], np.tile(sweep(1, 16_000), 2)) < -20


@pytest.mark.parametrize("name", ["opus.ogg", "live.webm"])
async def test_a_recorder_that_starts_again_loses_nothing(name):
    assert 32_000 <= len(await decode_stream([sample_file(name)] * 2)) < 32_500


@pytest.mark.parametrize("name", ["plain.mp3", "plain.flac", "opus.ogg"])
async def test_tags_around_a_file_are_not_audio(name):
    id3v2 = b"ID3\x03\0\0\0\0\x01\x00" + b"\xff" * 128
    id3v1 = b"TAG" + b"title".ljust(125)
    data = sample_file(name)
    tagged = await decode_stream(pieces(id3v2 + data + id3v1, 211))
    np.testing.assert_array_equal(tagged, await decode_whole(data))


async def test_a_declared_mp3_may_start_inside_a_frame():
    data = sample_file("live.mp3")
    assert len(await decode_stream([data[len(data) // 2 + 7 :]], audio_format("MP3"))) > 7000


@pytest.mark.parametrize(
    "format", [DETECT, PCM_16K, audio_format("PCM_S16LE"), audio_format("MP3")]
)
async def test_empty_input_is_no_audio(format):
    assert not len(await decode_whole(b"", format))
    assert not len(await decode_stream([b"", b""], format))


@pytest.mark.filterwarnings("error")
async def test_samples_that_are_not_finite_do_no_harm():
    samples = tone(440, 0.5, 8000)
    samples[1000:1004] = [np.nan, np.inf, -np.inf, 3e38]
    decoded = await decode_stream([samples.tobytes()], audio_format("PCM_F32LE", 8000))
    assert np.abs(decoded).max() < 2
    assert error_db(decoded[2200:-100, 0], tone(440, 0.5, 16_000)[2200:-100]) < -50


@pytest.mark.parametrize("container", ["flac", "ogg"])
async def test_a_small_file_of_long_audio_is_never_held_in_memory(container):
    data = ffmpeg_file(np.zeros(8000 * 200, np.float32), 8000, container, "flac")
    assert len(data) < 200_000
    frames = 0
    tracemalloc.start()
    try:
        with open_stream() as decoder:
            async for block in decoder.feed(data):
                assert len(block) <= 4 * 16_000
                frames += len(block)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert frames > 16_000 * 199
    assert peak_bytes < frames * 4 / 10


@pytest.mark.parametrize(("seconds", "rate_hz"), [(30, 16_000), (300, 8000), (60, 48_000)])
async def test_a_file_is_too_long_only_from_one_sample_past_the_limit(seconds, rate_hz):
    raw = audio_format("PCM_S16LE", rate_hz)
    assert not await is_longer(bytes(2 * seconds * rate_hz), raw, seconds)
    assert await is_longer(bytes(2 * seconds * rate_hz + 2), raw, seconds)
