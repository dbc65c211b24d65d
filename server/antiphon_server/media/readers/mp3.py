"""MP3 input, a frame at a time.

FFmpeg's demuxer waits for a kilobyte at a time, which is a quarter of a second of telephone
speech, and passes over damage in silence.
"""

import sys
from dataclasses import dataclass

import av

from antiphon_server.media import mpeg
from antiphon_server.media.readers.source import (
    Block,
    CutOffError,
    Reader,
    Source,
    Waiting,
    corrupt,
    open_decoder,
    to_block,
)

# Tags that close a file, besides the 128 bytes of ID3v1.
_TRAILERS = (b"APETAGEX", b"LYRICSBE")
# How much may come before the first frame or after the last: padding, or a recording's first,
# partial frame. The largest frame has 1441 bytes.
_MAX_STRAY_BYTES = 8192


@dataclass(frozen=True)
class _Info:
    """What an Info or Xing frame says of the frames that follow it."""

    frames: int = 0  # 0: unknown
    start: int = 0  # the first sample that is audio
    end: int = sys.maxsize


def skip_id3(source: Source) -> Waiting[None]:
    while (yield from source.peek(3)) == b"ID3":
        header = yield from source.read(10, "an ID3 tag")
        size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[:5:-1]))
        footer_bytes = 10 if header[5] & 0x10 else 0
        yield from source.skip(size + footer_bytes, "an ID3 tag")


def at_frame(source: Source) -> Waiting[bool]:
    """Whether a frame starts here. Raw samples often look like one header, but seldom like two."""
    header = mpeg.parse_header((yield from source.peek(mpeg.HEADER_BYTES)))
    if header is None:
        return False
    data = yield from source.peek(header.size_bytes + mpeg.HEADER_BYTES)
    following = data[header.size_bytes :]
    return mpeg.parse_header(following) is not None and following[1] | 1 == data[1] | 1


def find_frame(source: Source) -> Waiting[bool]:
    """Passes over a few stray bytes. False if no frame follows them."""
    for _ in range(_MAX_STRAY_BYTES):
        if (yield from at_frame(source)):
            return True
        if not source.take(1):
            break
    return False


def read_mp3(source: Source) -> Reader:
    codec = open_decoder("mp3float")
    info, frames = _Info(), 0
    while header := (yield from _next_header(source)):
        data = yield from source.read(header.size_bytes, "an MP3 frame")
        if next_info := _parse_info(data, header):  # files may be joined end to end
            if shortfall := _shortfall(info, frames):
                raise corrupt(f"{shortfall}, and another file follows")
            info, frames = next_info, 0
            codec.flush_buffers()
            continue
        if frames == info.frames > 0:
            info, frames = _Info(), 0
        position = frames * header.samples
        frames += 1
        for frame in codec.decode(av.Packet(data)):
            block = to_block(frame)
            audio = slice(max(info.start - position, 0), max(info.end - position, 0))
            yield Block(block.samples[audio], block.rate_hz)
    if shortfall := _shortfall(info, frames):
        raise CutOffError(shortfall)


def _next_header(source: Source) -> Waiting[mpeg.FrameHeader | None]:
    """Passes over tags. None at the end of the audio."""
    while start := (yield from source.peek(8)):
        if header := mpeg.parse_header(start):
            return header
        if start.startswith(b"ID3"):
            yield from skip_id3(source)
        elif start.startswith(b"TAG"):
            yield from source.discard(128)
        elif start.startswith(_TRAILERS):
            yield from source.discard(sys.maxsize)
        elif start.startswith(b"\xff") and len(start) < mpeg.HEADER_BYTES:
            raise CutOffError("it ends inside an MP3 frame")
        else:
            position = source.position
            if (yield from find_frame(source)) or (yield from source.wait()):
                raise (yield from source.damage(f"an MP3 frame should start at byte {position}"))
    return None


def _parse_info(data: bytes, header: mpeg.FrameHeader) -> _Info | None:
    if data[36:40] == b"VBRI":
        return _Info()
    tag = data[header.tag_offset :]
    if len(tag) < 12 or not tag.startswith((b"Info", b"Xing")):
        return None
    flags = tag[7]
    frames = int.from_bytes(tag[8:12], "big") if flags & 1 else 0
    # The optional fields: frame count, byte count, seek table, quality
    lame = tag[8 + sum(size for bit, size in enumerate((4, 4, 100, 4)) if flags >> bit & 1) :]
    if not lame.startswith((b"LAME", b"Lavf", b"Lavc")):
        return _Info(frames)
    delay, padding = divmod(int.from_bytes(lame[21:24], "big"), 1 << 12)
    end = frames * header.samples - padding + mpeg.DECODER_DELAY if frames else sys.maxsize
    return _Info(frames, delay + mpeg.DECODER_DELAY, end)


def _shortfall(info: _Info, frames: int) -> str | None:
    if frames >= info.frames - 1:  # some encoders count the Info frame too
        return None
    return f"it has {frames} of the {info.frames} MP3 frames that its header counts"
