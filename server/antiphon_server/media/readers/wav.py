"""WAV input: RIFF, big-endian RIFX and 64-bit RF64.

FFmpeg's demuxer waits for a large block before it gives any audio, misreads RIFX, and passes
over a missing end. So it gets only the compressed kinds of WAV.
"""

import re
import struct
import sys
from dataclasses import dataclass
from functools import partial
from typing import Literal

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.readers.framing import (
    MAX_STRAY_BYTES,
    TRAILERS,
    Prelude,
    check_rest,
    samples_follow,
    second_file,
)
from antiphon_server.media.readers.pcm import PcmLayout, read_pcm
from antiphon_server.media.readers.source import (
    Notify,
    NotPlainError,
    Reader,
    Source,
    Waiting,
    check_layout,
    corrupt,
)

SIGNATURE = re.compile(rb"(RIFF|RIFX|RF64|BW64)....WAVE", re.DOTALL)

_PCM, _FLOAT, _ALAW, _MULAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE  # format tags
# A writer that can't seek back puts a size near 2 or 4 GiB in the header, or else zero.
_PLACEHOLDER_BYTES = 0x7FFF0000
_MAX_FMT_BYTES = 4096


@dataclass(frozen=True)
class _Header:
    order: Literal["<", ">"]
    fmt: bytes
    data_bytes: int | None
    end: int  # the source's position at the end of the file


def read_wav(source: Source, notify: Notify) -> Reader:
    """Reads a file, and any more that follow it: some clients send one in each message."""
    while True:
        is_first = not source.position
        header = yield from _read_header(source)
        layout = _pcm_layout(header)
        if layout is None:
            raise (
                NotPlainError(_plain_header(header)) if is_first else second_file("compressed WAV")
            )
        data_end = source.position + (header.data_bytes or 0)
        yield from read_pcm(source, layout, header.data_bytes)
        if header.end <= data_end + 1 and (yield from samples_follow(source)):
            notify(
                "the audio goes on past the length in its WAV header, as when a recorder dies; "
                "it was read to its end"
            )
            yield from read_pcm(source, layout)
            return
        if not SIGNATURE.match((yield from source.peek(12))):
            yield from source.discard(max(header.end, data_end) - source.position)
        if (yield from source.peek(1)) == b"\0":
            source.take(1)  # the padding after a chunk of odd size
        following = yield from source.peek(12)
        if not SIGNATURE.match(following):
            break
    if following.startswith(TRAILERS):
        yield from source.discard(sys.maxsize)
    elif (yield from source.wait(MAX_STRAY_BYTES)):
        raise CallError(
            Reason.INVALID_AUDIO,
            "the audio goes on past the length in its WAV header; "
            "give the true length there, or 0xFFFFFFFF if it is unknown",
        )


def read_prelude(source: Source) -> Waiting[Prelude]:
    header = yield from _read_header(source)
    check = partial(check_rest, size=header.data_bytes, magic=b"RIFF", kind="compressed WAV")
    return Prelude(_plain_header(header), check)


def _read_header(source: Source) -> Waiting[_Header]:
    """Reads up to the first sample."""
    start = source.position
    riff = yield from source.read(12, "the WAV header")
    order: Literal["<", ">"] = ">" if riff.startswith(b"RIFX") else "<"
    [riff_bytes] = struct.unpack_from(f"{order}I", riff, 4)
    fmt, long_data_bytes = b"", 0
    while True:
        name, size = struct.unpack(f"{order}4sI", (yield from source.read(8, "the WAV header")))
        if name == b"data":
            break
        if not name.isascii():
            raise corrupt("its WAV header leads to no data chunk")
        if name in (b"fmt ", b"ds64"):
            if not 16 <= size <= _MAX_FMT_BYTES:
                raise corrupt(f"its WAV header has a format chunk of {size} bytes")
            body = yield from source.read(size + size % 2, "the WAV header")
            if name == b"fmt ":
                fmt = body
            else:
                riff_bytes, long_data_bytes = struct.unpack_from("<QQ", body)
        else:
            yield from source.skip(size + size % 2, "the WAV header")
    if not fmt:
        raise corrupt("its WAV header has no format chunk before the data")
    end = start + 8 + riff_bytes
    if size >= _PLACEHOLDER_BYTES:
        known = 0 < long_data_bytes < sys.maxsize
        return _Header(order, fmt, long_data_bytes if known else None, end)
    only_metadata_follows = source.position < end and riff_bytes < _PLACEHOLDER_BYTES
    return _Header(order, fmt, size if size or only_metadata_follows else None, end)


def _pcm_layout(header: _Header) -> PcmLayout | None:
    """None if the samples are compressed."""
    order, fmt = header.order, header.fmt
    tag, channels, rate_hz, _, frame_bytes, bits = struct.unpack_from(f"{order}HHIIHH", fmt)
    check_layout(rate_hz, channels)
    if tag == _EXTENSIBLE and len(fmt) >= 28:
        [tag] = struct.unpack_from(f"{order}I", fmt, 24)  # the start of the subformat's GUID
    sample_bytes = (bits + 7) // 8
    if tag in (_ALAW, _MULAW):
        return PcmLayout("pcm_alaw" if tag == _ALAW else "pcm_mulaw", 1, rate_hz, channels)
    if tag == _PCM and sample_bytes == 3 and frame_bytes == 4 * channels:
        return PcmLayout("i24", 4, rate_hz, channels, order)
    if tag == _PCM and sample_bytes in (1, 2, 3, 4, 8):
        return PcmLayout("u" if sample_bytes == 1 else "i", sample_bytes, rate_hz, channels, order)
    if tag == _FLOAT and sample_bytes in (4, 8):
        return PcmLayout("f", sample_bytes, rate_hz, channels, order)
    if tag in (_PCM, _FLOAT) or order == ">":
        raise CallError(
            Reason.INVALID_AUDIO,
            f"the WAV file's samples ({bits} bits, format {tag}) can't be read; use 16-bit PCM",
        )
    return None


def _plain_header(header: _Header) -> bytes:
    """The header again, less its metadata, and with a file size that ends with the data."""
    data_bytes = min(header.data_bytes or sys.maxsize, 0xFFFFFFFF)
    chunks = b"WAVEfmt " + struct.pack("<I", len(header.fmt)) + header.fmt
    chunks += b"data" + struct.pack("<I", data_bytes)
    return b"RIFF" + struct.pack("<I", min(len(chunks) + data_bytes, 0xFFFFFFFF)) + chunks
