"""FLAC output (RFC 9639)."""

import hashlib

from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.media.formats import Samples, to_pcm16
from antiphon_server.media.writers.codec import Writer

_ONLY_STREAMINFO = b"fLaC\x80\0\0\x22"  # the last metadata block, of type 0 and 34 bytes
_STREAM_FRAME_MS = 20  # bounds both the delay and the silence that a drain adds


class FlacWriter(Writer):
    def __init__(self, format: AudioFormat, *, streaming: bool) -> None:
        frame_samples = format.sample_rate_hz * _STREAM_FRAME_MS // 1000
        super().__init__("flac", format, {"frame_size": str(frame_samples)} if streaming else {})
        self._digest = hashlib.md5(usedforsecurity=False)

    def encode(self, samples: Samples) -> list[bytes]:
        self._digest.update(to_pcm16(samples))
        return super().encode(samples)

    def header(self, total_samples: int | None) -> bytes:
        block_sizes = self.frame_samples.to_bytes(2, "big") * 2
        # 20 bits of rate, 3 of channels less one, 5 of depth less one, 36 of length (0: unknown)
        layout = self._format.sample_rate_hz << 44 | self._format.channels - 1 << 41 | 15 << 36
        layout |= total_samples or 0
        digest = bytes(16) if total_samples is None else self._digest.digest()
        return _ONLY_STREAMINFO + block_sizes + bytes(6) + layout.to_bytes(8, "big") + digest

    def body(self, packets: list[bytes], total_samples: int | None) -> bytes:
        return b"".join(packets)
