"""The checksums of FLAC's frame headers and AC-3's frames, which the standard library lacks."""


def crc(data: bytes, polynomial: int) -> int:
    """Highest bit first, from zero. It is 0 for data that ends with its own checksum."""
    width, remainder = polynomial.bit_length() - 1, 0
    for byte in data:
        remainder ^= byte << width - 8
        for _ in range(8):
            remainder = remainder << 1 ^ (polynomial if remainder >> width - 1 else 0)
    return remainder
