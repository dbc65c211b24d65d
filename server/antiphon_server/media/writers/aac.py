"""AAC-LC output, in ADTS frames. The format has no file header, so a decoder plays the delay."""

from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.media.writers.codec import Writer

_HEADER_BYTES = 7


class AacWriter(Writer):
    delay_samples = 1024
    min_packets = 2  # decoders know an ADTS file by its run of frames

    def __init__(self, format: AudioFormat) -> None:
        rate_hz = format.sample_rate_hz
        kbps = (32 if rate_hz < 16_000 else 64 if rate_hz < 32_000 else 96) * format.channels
        super().__init__("aac", format, {"b": f"{kbps}k", "aac_coder": "fast"})
        assert self._codec.extradata is not None
        rate_index = int.from_bytes(self._codec.extradata[:2], "big") >> 7 & 0xF
        # Sync, MPEG-4 and no checksum; the LC profile; the rate; the channels; a variable bit rate
        self._fixed_bits = 0xFFF1 << 40 | 1 << 38 | rate_index << 34 | format.channels << 30
        self._fixed_bits |= 0x7FF << 2

    def header(self, total_samples: int | None) -> bytes:
        return b""

    def body(self, packets: list[bytes], total_samples: int | None) -> bytes:
        return b"".join(self._frame(packet) for packet in packets)

    def _frame(self, packet: bytes) -> bytes:
        bits = self._fixed_bits | (_HEADER_BYTES + len(packet)) << 13
        return bits.to_bytes(_HEADER_BYTES, "big") + packet
