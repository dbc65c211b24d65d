"""Recognises the formats that have no file header: ADTS AAC, AC-3 and MPEG-TS.

Their sync words are so short that raw samples often start with one, so more is asked of each.
"""

import re

from antiphon_server.media.readers.crc import crc

TELLING_BYTES = 16 * 1024  # two of the largest frames

_ADTS_SYNC = re.compile(rb"\xff[\xf0\xf1\xf8\xf9]")
_ADTS_HEADER_BYTES = 7
_ADTS_RATES = 13
_AC3_SYNC = b"\x0b\x77"
_AC3_RATES_HZ = (48_000, 44_100, 32_000)
_AC3_KBPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 448, 512, 576, 640)
_TS_PACKET_BYTES = (188, 192, 204)  # plain, from a camcorder, and with error correction
_TS_PACKETS = 6
_TS_TELLING_BYTES = _TS_PACKETS * max(_TS_PACKET_BYTES) + 4
# The sync byte, no error flag, and some content.
_TS_HEADER = re.compile(rb"G[\0-\x7f].[\x10-\x3f]", re.DOTALL)


def telling_bytes(start: bytes) -> int:
    """How many bytes it may take to tell what an input is, from its first two."""
    return TELLING_BYTES if _ADTS_SYNC.match(start) or start == _AC3_SYNC else _TS_TELLING_BYTES


def is_adts(data: bytes) -> bool:
    """A whole frame, and then the same settings again, or a tag, or nothing."""
    if not _ADTS_SYNC.match(data) or len(data) < _ADTS_HEADER_BYTES:
        return False
    size = int.from_bytes(data[3:6], "big") >> 5 & 0x1FFF
    if data[2] >> 2 & 15 >= _ADTS_RATES or not _ADTS_HEADER_BYTES < size <= len(data):
        return False
    return any(known.startswith(data[size : size + 3]) for known in (data[:3], b"TAG", b"APE"))


def is_ac3(data: bytes) -> bool:
    """A whole frame of AC-3 or E-AC-3 (ATSC A/52), with the right checksum."""
    if not data.startswith(_AC3_SYNC) or len(data) < 6:
        return False
    rate, code = divmod(data[4], 64)
    if data[5] >> 3 > 10:  # the version that means E-AC-3
        words = (int.from_bytes(data[2:4], "big") & 0x7FF) + 1
    elif rate < len(_AC3_RATES_HZ) and code // 2 < len(_AC3_KBPS):
        words = _AC3_KBPS[code // 2] * 96_000 // _AC3_RATES_HZ[rate] + (rate == 1 and code % 2)
    else:
        return False
    frame = data[2 : 2 * words]
    return 2 * words <= len(data) and any(frame) and not crc(frame, 0x18005)


def is_transport_stream(data: bytes) -> bool:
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
