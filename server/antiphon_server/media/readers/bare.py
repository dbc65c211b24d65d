"""Recognises the formats that have no file header: ADTS AAC, AC-3 and MPEG-TS.

Their sync words are so short that raw samples often start with one, so more is asked of each.
"""

import re

import av

from antiphon_server.media.readers.source import Source, Waiting, open_decoder

TELLING_BYTES = 16 * 1024  # two of the largest frames

# By the name of the format: how a frame starts, and FFmpeg's name for its codec.
_FRAMED = {
    "ADTS AAC": (re.compile(rb"\xff[\xf0\xf1\xf8\xf9]"), "aac"),
    "AC-3": (re.compile(rb"\x0b\x77"), "ac3"),
}
_TS_PACKET_BYTES = (188, 192, 204)  # plain, from a camcorder, and with error correction
_TS_PACKETS = 6
_TS_TELLING_BYTES = _TS_PACKETS * max(_TS_PACKET_BYTES) + 4
# The sync byte, no error flag, and some content.
_TS_HEADER = re.compile(rb"G[\0-\x7f].[\x10-\x3f]", re.DOTALL)


def detect(source: Source) -> Waiting[str | None]:
    """Waits for no more bytes than it takes to tell."""
    start = yield from source.peek(2)
    framed = any(sync.match(start) for sync, _ in _FRAMED.values())
    most_bytes = TELLING_BYTES if framed else _TS_TELLING_BYTES
    while not (kind := kind_of(data := source.look(most_bytes))):
        if len(data) == most_bytes or not (yield from source.wait(len(data) + 1)):
            break
    return kind


def kind_of(data: bytes) -> str | None:
    """The format that these first bytes are surely in."""
    for kind, (sync, codec) in _FRAMED.items():
        if sync.match(data) and _first_frame_decodes(data, codec):
            return kind
    return "MPEG-TS" if _is_transport_stream(data) else None


def _first_frame_decodes(data: bytes, codec_name: str) -> bool:
    codec = open_decoder(codec_name, err_detect="crccheck+explode")
    try:
        packets = open_decoder(codec_name).parse(data)  # parsing may change a context's codec
        return bool(packets and codec.decode(packets[0]))
    except av.FFmpegError:
        return False


def _is_transport_stream(data: bytes) -> bool:
    """A capture may start inside a packet."""
    for size in _TS_PACKET_BYTES:
        for first in (at for at, byte in enumerate(data[:size]) if byte == ord("G")):
            headers = [data[at : at + 4] for at in range(first, first + _TS_PACKETS * size, size)]
            if all(map(_TS_HEADER.match, headers)) and _counts_up(headers):
                return True
    return False


def _counts_up(headers: list[bytes]) -> bool:
    """Each stream numbers its packets, which a steady tone that looks like headers does not."""
    due: dict[int, int] = {}  # by stream
    for header in headers:
        stream, number = int.from_bytes(header[1:3], "big") & 0x1FFF, header[3] & 15
        if stream != 0x1FFF and header[3] & 0x10:  # neither stuffing nor empty
            if due.get(stream, number) != number:
                return False
            due[stream] = (number + 1) % 16
    return bool(due)
