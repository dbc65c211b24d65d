"""FLAC input (RFC 9639), a frame at a time.

A frame doesn't state its size, so FFmpeg's parser waits for ten headers before it trusts the
first: seconds of audio. Here a frame is whole as soon as it decodes with the right checksum.
"""

import re
from collections.abc import Generator

import av

from antiphon_server.media.readers.crc import crc
from antiphon_server.media.readers.source import (
    Block,
    CutOffError,
    Reader,
    Source,
    Waiting,
    check_layout,
    corrupt,
    open_decoder,
    to_block,
)

_STREAMINFO_BYTES = 34
_MAX_HEADER_BYTES = 16
_NUMBERED_BYTES = 10  # the smallest frame, which holds any number that a day of audio needs
_SYNC = re.compile(rb"\xff[\xf8\xf9]")
# Audio looks like a header by chance about once in 8 MB, so this many in a frame means damage.
_MAX_FALSE_HEADERS = 8


def read_flac(source: Source) -> Reader:
    streaminfo = yield from _read_metadata(source)
    # 20 bits of rate, 3 of channels less one, 5 of depth less one, 36 of length (0: unknown)
    layout = int.from_bytes(streaminfo[10:18], "big")
    channels, depth, total = (layout >> 41 & 7) + 1, (layout >> 36 & 31) + 1, layout % (1 << 36)
    check_layout(layout >> 44, channels)
    max_block = int.from_bytes(streaminfo[2:4], "big")
    # No frame is much larger than its samples uncompressed.
    max_frame_bytes = max_block * channels * (depth + 8) // 8 + 1024
    codec = open_decoder("flac", streaminfo, err_detect="crccheck+explode")
    samples = frames = 0
    in_order = True
    while (yield from source.wait()):
        # A frame gives its own number, or that of its first sample.
        header = yield from source.peek(_NUMBERED_BYTES)
        in_order &= len(header) < _NUMBERED_BYTES or _number(header) in (frames, samples)
        samples += yield from _read_frame(source, codec, max_frame_bytes, total - samples)
        frames += 1
    if samples < total:
        shortfall = f"it has {samples} of the {total} samples that its FLAC header counts"
        raise CutOffError(shortfall) if in_order else corrupt(shortfall)


def _read_metadata(source: Source) -> Waiting[bytes]:
    start = yield from source.read(8 + _STREAMINFO_BYTES, "the FLAC header")
    last = start[4] & 0x80
    while not last:
        header = yield from source.read(4, "the FLAC header")
        last = header[0] & 0x80
        yield from source.skip(int.from_bytes(header[1:], "big"), "the FLAC header")
    return start[8:]


def _read_frame(
    source: Source, codec: av.AudioCodecContext, max_bytes: int, samples_left: int
) -> Generator[Block | None, None, int]:
    """Yields one frame's audio, moves to the next frame, and returns the number of samples."""
    searched, false_headers = 1, 0
    block = None
    while True:
        data = source.look(max_bytes)
        end = _next_frame(data, searched)
        if block is None and (block := _decode(codec, data[:end])):
            yield block
        elif end is None and len(data) < max_bytes and not source.ended:
            searched = max(searched, len(data) - _MAX_HEADER_BYTES)
            yield None
        elif end is not None and block is None and false_headers < _MAX_FALSE_HEADERS:
            searched, false_headers = end + 1, false_headers + 1
        else:
            break
    last = end is None and len(data) < max_bytes
    frame = data[:end]
    # The decoder ignores whatever follows a frame. After the last sample that is a tag;
    # anywhere else it is a frame whose header was lost.
    if block and ((last and len(block.samples) == samples_left) or not _decode(codec, frame[:-1])):
        source.take(len(frame))
        return len(block.samples)
    if last and not false_headers:
        raise CutOffError("its last FLAC frame is incomplete or damaged")
    detail = f"a FLAC frame near byte {source.position} fails its checksum"
    source.take(len(frame))
    raise (yield from source.damage(detail))


def _decode(codec: av.AudioCodecContext, data: bytes) -> Block | None:
    """None unless the data starts with a whole frame. Frames stand alone, so trying is safe."""
    if not data:
        return None  # an empty packet would end the decoder
    try:
        frames = codec.decode(av.Packet(data))
    except av.InvalidDataError:
        return None
    return to_block(frames[0]) if frames else None


def _next_frame(data: bytes, start: int) -> int | None:
    """Where the next header with a right checksum starts."""
    for match in _SYNC.finditer(data, start):
        if _is_header(data[match.start() : match.start() + _MAX_HEADER_BYTES]):
            return match.start()
    return None


def _is_header(data: bytes) -> bool:
    if len(data) < 6:
        return False
    block_bytes = {6: 1, 7: 2}.get(data[2] >> 4, 0)
    rate_bytes = {12: 1, 13: 2, 14: 2}.get(data[2] & 15, 0)
    size = 5 + max(_leading_ones(data[4]), 1) + block_bytes + rate_bytes
    return len(data) >= size and not crc(data[:size], 0x107)


def _number(header: bytes) -> int:
    """It is coded like UTF-8, but may be larger than any character."""
    ones = _leading_ones(header[4])
    number = header[4] & 0x7F >> ones
    for byte in header[5 : 4 + ones]:
        number = number << 6 | byte & 0x3F
    return number


def _leading_ones(byte: int) -> int:
    return 8 - (byte ^ 0xFF).bit_length()
