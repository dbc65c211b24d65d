"""The MP3 frame header (ISO 11172-3 and 13818-3, Layer III), which reading and writing share."""

from dataclasses import dataclass

# Every decoder's output is this many samples late. A LAME tag's figures leave it out.
DECODER_DELAY = 529
HEADER_BYTES = 4

_MPEG1 = 3
_RATES_HZ = {
    _MPEG1: (44_100, 48_000, 32_000),
    2: (22_050, 24_000, 16_000),
    0: (11_025, 12_000, 8000),
}
_MPEG1_KBPS = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)
_MPEG2_KBPS = (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)


@dataclass(frozen=True)
class FrameHeader:
    size_bytes: int
    samples: int
    tag_offset: int  # where an Info or Xing tag would start: just after the side information


def parse_header(data: bytes) -> FrameHeader | None:
    """The header that the data starts with, if it does."""
    if len(data) < HEADER_BYTES or data[0] != 0xFF or data[1] & 0xE6 != 0xE2:
        return None
    version, bit_rate, rate = data[1] >> 3 & 3, data[2] >> 4, data[2] >> 2 & 3
    if version not in _RATES_HZ or bit_rate in (0, 15) or rate == 3:
        return None
    mono = data[3] >> 6 == 3
    if version == _MPEG1:
        samples, kbps, side_bytes = 1152, _MPEG1_KBPS[bit_rate - 1], 17 if mono else 32
    else:
        samples, kbps, side_bytes = 576, _MPEG2_KBPS[bit_rate - 1], 9 if mono else 17
    size_bytes = samples * kbps * 125 // _RATES_HZ[version][rate] + (data[2] >> 1 & 1)
    return FrameHeader(size_bytes, samples, HEADER_BYTES + side_bytes)
