import hashlib
import io
import wave

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_server.media.encoding import open_encoder
from antiphon_server.media.formats import output_format, to_pcm16
from antiphon_server.media.resampling import Resampler
from tests.server.media.signals import (
    audio_format,
    cut_at,
    decode_stream,
    error_db,
    ffmpeg_samples,
    pieces,
    sweep,
    tone,
)

UNCOMPRESSED = ["PCM_S16LE", "PCM_F32LE", "MULAW", "ALAW", "WAV"]
COMPRESSED = ["FLAC", "MP3", "OGG_OPUS"]
ENCODINGS = UNCOMPRESSED + COMPRESSED
MAX_ERROR_DB = {"MULAW": -33, "ALAW": -33, "MP3": -24, "OGG_OPUS": -24}
MP3_FRAME = 1152
AAC_FRAME = 1024

each_mode = pytest.mark.parametrize("streaming", [True, False], ids=["stream", "file"])


def encode(format, parts, *, streaming):
    encoder = open_encoder(format, streaming=streaming)
    data = b"".join(map(encoder.encode, parts)) + encoder.finish()
    assert encoder.size_bytes == len(data)
    return data


@each_mode
@pytest.mark.parametrize(("rate_hz", "channels"), [(8000, 1), (24_000, 1), (48_000, 2)])
@pytest.mark.parametrize("encoding", ENCODINGS)
async def test_every_encoding_plays_from_start_to_end(encoding, rate_hz, channels, streaming):
    format = audio_format(encoding, rate_hz, channels)
    samples = sweep(1.237, rate_hz)
    data = encode(format, pieces(samples, 1001), streaming=streaming)

    ours = await decode_stream([data], format, rate_hz=rate_hz, separate_channels=True)
    for decoded in (ffmpeg_samples(data, format), ours):
        # Only a streamed MP3 has nowhere to say how much of its last frame is padding.
        assert 0 <= len(decoded) - len(samples) <= (streaming and encoding == "MP3") * MP3_FRAME
        assert decoded.shape[1] == channels
        assert error_db(decoded[: len(samples)], samples[:, None]) < MAX_ERROR_DB.get(encoding, -85)


@pytest.mark.parametrize("encoding", ["MP3", "OGG_OPUS", "FLAC"])
@pytest.mark.parametrize("model_hz", [8000, 8001, 11_025, 12_000, 16_000, 22_050, 32_000, 44_100])
def test_each_codec_takes_every_rate_that_is_chosen_for_it(encoding, model_hz):
    format = output_format(audio_format(encoding), model_hz)
    samples = sweep(0.5, format.sample_rate_hz)
    decoded = ffmpeg_samples(encode(format, [samples], streaming=False), format)
    assert error_db(decoded[:, 0], samples) < -24


@each_mode
@pytest.mark.parametrize("encoding", ENCODINGS)
@settings(derandomize=True, deadline=None, max_examples=5)
@given(cuts=st.lists(st.integers(0, 8000), max_size=10))
def test_the_audio_is_the_same_however_it_was_cut(encoding, streaming, cuts):
    format = audio_format(encoding, 16_000, 1)
    samples = sweep(0.5, 16_000)
    whole = encode(format, [samples], streaming=streaming)
    cut = encode(format, cut_at(samples, cuts), streaming=streaming)
    np.testing.assert_array_equal(ffmpeg_samples(cut, format), ffmpeg_samples(whole, format))


@each_mode
@pytest.mark.parametrize("encoding", ["WAV", *COMPRESSED, "AAC"])
async def test_no_audio_is_still_a_valid_file(encoding, streaming):
    format = audio_format(encoding, 24_000, 1)
    data = encode(format, [np.empty(0, np.float32)], streaming=streaming)
    most = 2 * AAC_FRAME if encoding == "AAC" else MP3_FRAME - 1
    assert len(ffmpeg_samples(data, format)) <= most
    assert len(await decode_stream([data], rate_hz=24_000)) <= most


@pytest.mark.parametrize(
    ("encoding", "magic", "delay_ms"),
    [
        ("WAV", b"RIFF", 0),
        ("FLAC", b"fLaC", 20),
        ("OGG_OPUS", b"OpusHead", 30),
        ("MP3", b"Info", 100),
    ],
)
def test_a_stream_has_one_header_and_keeps_up_with_its_input(encoding, magic, delay_ms):
    format = audio_format(encoding, 24_000, 1)
    encoder = open_encoder(format, streaming=True)
    first, *rest = pieces(sweep(1, 24_000), 4321)
    data, sent = encoder.encode(first), len(first)
    assert magic in data
    for part in rest:
        data += encoder.encode(part)
        sent += len(part)
        assert sent - len(ffmpeg_samples(data, format)) <= 24 * delay_ms
    assert (data + encoder.finish()).count(magic) == 1


@pytest.mark.parametrize("rate_hz", [8000, 24_000, 48_000])
@pytest.mark.parametrize("encoding", COMPRESSED)
def test_drain_makes_all_audio_playable_and_counts_its_silence(encoding, rate_hz):
    format = audio_format(encoding, rate_hz, 1)
    encoder = open_encoder(format, streaming=True)
    assert encoder.drain() == (b"", 0)
    data, expected = b"", np.empty(0, np.float32)
    for seconds in (0.311, 0.2, 0.003):
        samples = sweep(seconds, rate_hz)
        data += encoder.encode(samples)
        tail, padding = encoder.drain()
        data += tail
        assert len(ffmpeg_samples(data, format)) >= len(expected) + len(samples)
        assert padding < (3 * MP3_FRAME if encoding == "MP3" else rate_hz * 0.027)
        assert encoder.drain() == (b"", 0)
        expected = np.concatenate([expected, samples, np.zeros(padding, np.float32)])

    decoded = ffmpeg_samples(data + encoder.finish(), format)[:, 0]
    assert 0 <= len(decoded) - len(expected) <= (encoding == "MP3") * MP3_FRAME
    assert error_db(decoded[: len(expected)], expected) < -18


@pytest.mark.parametrize(("rate_hz", "channels"), [(8000, 1), (24_000, 1), (44_100, 2)])
async def test_aac_plays_all_the_audio_after_one_frame_of_silence(rate_hz, channels):
    format, samples = audio_format("AAC", rate_hz, channels), sweep(1.237, rate_hz)
    encoder = open_encoder(format, streaming=True)
    data = b"".join(map(encoder.encode, pieces(samples, 1001)))
    assert len(ffmpeg_samples(data, format)) > len(samples) - 2 * AAC_FRAME
    drained = data + encoder.drain()[0]
    for file in (drained, encode(format, [samples], streaming=False)):
        ours = await decode_stream([file], rate_hz=rate_hz, separate_channels=True)
        for decoded in (ffmpeg_samples(file, format)[AAC_FRAME:], ours[AAC_FRAME:]):
            assert 0 <= len(decoded) - len(samples) < AAC_FRAME
            assert error_db(decoded[: len(samples)], samples[:, None]) < -24


@pytest.mark.parametrize("encoding", UNCOMPRESSED)
def test_uncompressed_audio_has_nothing_to_drain(encoding):
    encoder = open_encoder(audio_format(encoding, 8000, 1), streaming=True)
    assert encoder.encode(tone(440, 0.001, 8000))
    assert encoder.drain() == (b"", 0)


def test_a_wav_file_has_its_true_length():
    samples = sweep(0.5, 22_050)
    data = encode(audio_format("WAV", 22_050, 1), pieces(samples, 999), streaming=False)
    with wave.open(io.BytesIO(data)) as file:
        assert (file.getframerate(), file.getnframes()) == (22_050, len(samples))
        assert file.readframes(len(samples)) == to_pcm16(samples)
    assert int.from_bytes(data[4:8], "little") == len(data) - 8


@pytest.mark.parametrize("encoding", COMPRESSED)
def test_a_compressed_file_has_its_true_length(encoding):
    data = encode(audio_format(encoding, 48_000, 1), [sweep(2.5, 48_000)], streaming=False)
    with av.open(io.BytesIO(data)) as container:
        assert container.duration / av.time_base == pytest.approx(2.5, abs=0.01)


def test_a_flac_file_has_the_digest_of_its_samples():
    samples = sweep(0.5, 16_000)
    data = encode(audio_format("FLAC", 16_000, 1), pieces(samples, 999), streaming=False)
    assert data[26:42] == hashlib.md5(to_pcm16(samples)).digest()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_files_size_is_known_while_it_is_held(encoding):
    encoder = open_encoder(audio_format(encoding, 24_000, 1), streaming=False)
    early = encoder.encode(sweep(5, 24_000))
    size_bytes = encoder.size_bytes
    assert 0.95 < size_bytes / len(early + encoder.finish()) <= 1


def test_telephone_audio_has_no_clicks_at_chunk_edges():
    format = output_format(audio_format("MULAW"), 22_050)
    resampler = Resampler(22_050, format.sample_rate_hz)
    chunks = [*map(resampler.process, pieces(tone(440, 1, 22_050), 1013)), resampler.drain()]
    decoded = ffmpeg_samples(encode(format, chunks, streaming=True), format)[:, 0]
    error = np.abs(decoded - tone(440, 1, 8000))
    assert error[20:-20].max() < 1 / 60  # half of mu-law's step at this level is 1/64
