"""The Ogg page (RFC 3533), as far as reading and writing share it."""

import struct
import zlib

# Magic and version, flags, granule position, serial number, page number, checksum, segments
PAGE_HEADER = struct.Struct("<5sBqIIIB")
MAGIC = b"OggS\0"
FIRST_PAGE = 2
LAST_PAGE = 4

_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def with_checksum(page: bytes) -> bytes:
    """The page with its checksum field set right."""
    before, after = page[:22], page[26:]
    # Ogg's CRC is zlib's with the bit order reversed and no inversion at either end.
    mirrored = (before + bytes(4) + after).translate(_BITS_REVERSED)
    crc = zlib.crc32(mirrored, 0xFFFFFFFF) ^ 0xFFFFFFFF
    return before + crc.to_bytes(4, "big").translate(_BITS_REVERSED) + after
