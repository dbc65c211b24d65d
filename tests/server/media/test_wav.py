import struct

import numpy as np
import pytest

from antiphon_server.errors import CallError
from antiphon_server.media.formats import to_pcm16
from tests.server.media.signals import (
    audio_format,
    decode_stream,
    decode_whole,
    error_db,
    ffmpeg_file,
    pieces,
    sample_file,
    sweep,
)

SAMPLES = sweep(0.25, 16_000)
PCM = to_pcm16(SAMPLES)


def chunk(name, body, order="<"):
    return name + struct.pack(f"{order}I", len(body)) + body + bytes(len(body) % 2)


def wav(data=PCM, *, bits=16, rate_hz=16_000, channels=1, order="<", before=b"", after=b""):
    frame_bytes = channels * bits // 8
    fmt = struct.pack(f"{order}HHIIHH", 1, channels, rate_hz, 0, frame_bytes, bits)
    body = chunk(b"fmt ", fmt, order) + before + chunk(b"data", data, order) + after
    return chunk(b"RIFF" if order == "<" else b"RIFX", b"WAVE" + body, order)


def with_sizes(file, riff_bytes, data_bytes):
    riff, data = struct.pack("<I", riff_bytes), struct.pack("<I", data_bytes)
    return file[:4] + riff + file[8:40] + data + file[44:]


async def assert_decodes(file, *format, expected=SAMPLES, max_error_db=-85):
    decoded = await decode_stream(pieces(file, 331), *format)
    assert error_db(decoded[:, 0], expected) < max_error_db
    np.testing.assert_array_equal(await decode_whole(file, *format), decoded)


@pytest.mark.parametrize("rf64", ["never", "always"])
@pytest.mark.parametrize(
    "codec", ["u8", "mulaw", "alaw", "s16le", "s24le", "s32le", "f32le", "f64le"]
)
async def test_every_sample_type_is_read(codec, rf64):
    file = ffmpeg_file(SAMPLES, 16_000, "wav", f"pcm_{codec}", options={"rf64": rf64})
    await assert_decodes(file, max_error_db=-85 if codec.endswith("le") else -33)


@pytest.mark.parametrize("bits", [16, 24, 32])
async def test_rifx_is_big_endian(bits):
    words = (SAMPLES * 2**31).astype(">i4").view(np.uint8).reshape(-1, 4)
    await assert_decodes(
        wav(words[:, : bits // 8].tobytes(), bits=bits, order=">"), max_error_db=-80
    )


@pytest.mark.parametrize(
    "sizes", [(0, 0), (36, 0), (0xFFFFFFFF, 0), (0xFFFFFFFF, 0xFFFFFFFF), (0x7FFFF024, 0x7FFFF000)]
)
async def test_a_header_with_no_length_is_read_to_the_end(sizes):
    await assert_decodes(with_sizes(wav(), *sizes))


async def test_metadata_is_not_audio():
    metadata = chunk(b"LIST", b"\x7f" * 2001)
    await assert_decodes(wav(before=metadata, after=metadata))
    await assert_decodes(wav() + metadata)
    assert not len(await decode_whole(wav(b"", after=metadata)))


@pytest.mark.parametrize("format", [audio_format("PCM_S16LE"), audio_format("MULAW", 44_100, 2)])
async def test_a_wav_header_overrules_a_raw_declaration(format):
    await assert_decodes(wav(), format)


async def test_a_stream_may_be_a_run_of_whole_files():
    await assert_decodes(b"".join(wav(part) for part in pieces(PCM, 640)))


async def test_another_kind_of_file_after_the_declared_length_is_not_dropped_in_silence():
    with pytest.raises(CallError, match="past the length in its WAV header"):
        await decode_stream([wav(), sample_file("opus.ogg")])


@pytest.mark.parametrize(
    ("file", "words"),
    [
        (wav(rate_hz=1), "rate is 1 Hz"),
        (wav(channels=0), "0 channels"),
        (wav(channels=5000), "5000 channels"),
        (wav(bits=0), "0 bits"),
        (chunk(b"RIFF", b"WAVE" + chunk(b"data", PCM)), "no format chunk"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_impossible_header_is_refused(file, words):
    with pytest.raises(CallError, match=words):
        await decode_whole(file)
