"""MP3 output: constant bit rate, led by an Info frame so that decoders drop the codec's delay."""

import struct

from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.media import mpeg
from antiphon_server.media.writers.codec import Writer

_ENCODER_DELAY = 576  # LAME's, in samples
_HAS_FRAMES, _HAS_BYTES = 1, 2
# FFmpeg plays an Info frame that gives no size at all as a frame of silence.
_UNKNOWN_BYTES = 0x7FFFFFFF


class Mp3Writer(Writer):
    delay_samples = _ENCODER_DELAY + mpeg.DECODER_DELAY
    min_packets = 2  # decoders know an MP3 file by its run of frames

    def __init__(self, format: AudioFormat, *, streaming: bool) -> None:
        rate_hz = format.sample_rate_hz
        kbps = 32 if rate_hz < 16_000 else 64 if rate_hz < 32_000 else 96
        # With a bit reservoir, a frame can't go out until later ones have filled its spare bytes.
        options = {"b": f"{kbps}k", "reservoir": "0" if streaming else "1"}
        super().__init__("libmp3lame", format, options)
        self._frame_header = b""
        self._frames = 0
        self._size_bytes = 0

    def header(self, total_samples: int | None) -> bytes:
        frame = mpeg.parse_header(self._frame_header)
        assert frame is not None
        if total_samples is None:
            sizes, padding = struct.pack(">II", _HAS_BYTES, _UNKNOWN_BYTES), 0
        else:
            size_bytes = frame.size_bytes + self._size_bytes
            sizes = struct.pack(">III", _HAS_FRAMES | _HAS_BYTES, self._frames, size_bytes)
            padding = self._frames * self.frame_samples - _ENCODER_DELAY - total_samples
        # The LAME tag: version, 12 bytes of gain and settings, the trims, 10 more bytes, a CRC
        trims = (_ENCODER_DELAY << 12 | padding).to_bytes(3, "big")
        tag = b"Info" + sizes + b"LAME3.100" + bytes(12) + trims + bytes(10)
        start = self._frame_header.ljust(frame.tag_offset, b"\0") + tag
        return (start + _crc16(start).to_bytes(2, "big")).ljust(frame.size_bytes, b"\0")

    def body(self, packets: list[bytes], total_samples: int | None) -> bytes:
        data = b"".join(packets)
        self._frame_header = self._frame_header or data[: mpeg.HEADER_BYTES]
        self._frames += len(packets)
        self._size_bytes += len(data)
        return data


def _crc16(data: bytes) -> int:
    """CRC-16/ARC, which guards the LAME tag."""
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc
