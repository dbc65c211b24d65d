"""Ogg Opus output (RFC 7845). Every call ends its page, so no packet waits for the next."""

import struct

from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.media import ogg
from antiphon_server.media.writers.codec import Writer

_GRANULE_HZ = 48_000  # positions count at this rate, whatever the audio's
_SERIAL = 1  # fixed, so that the same audio gives the same bytes
_PACKETS_PER_PAGE = 40  # a packet takes at most 6 of a page's 255 segments
_VENDOR = b"Antiphon"


class OpusWriter(Writer):
    min_packets = 1  # to carry the end-of-stream flag

    def __init__(self, format: AudioFormat) -> None:
        # Generous for speech; the narrow bands need less.
        kbps = 24 if format.sample_rate_hz < 16_000 else 48
        super().__init__("libopus", format, {"b": f"{kbps}k", "frame_duration": "20"})
        assert self._codec.extradata is not None
        self._opus_head = self._codec.extradata
        self._granules_per_sample = _GRANULE_HZ // format.sample_rate_hz
        pre_skip = int.from_bytes(self._opus_head[10:12], "little")
        self.delay_samples = pre_skip // self._granules_per_sample
        self._next_page = 2  # after the two header pages
        self._samples_out = 0

    def header(self, total_samples: int | None) -> bytes:
        tags = b"OpusTags" + struct.pack("<I", len(_VENDOR)) + _VENDOR + struct.pack("<I", 0)
        return _page(0, [self._opus_head], 0, ogg.FIRST_PAGE) + _page(1, [tags], 0, 0)

    def body(self, packets: list[bytes], total_samples: int | None) -> bytes:
        pages = []
        for start in range(0, len(packets), _PACKETS_PER_PAGE):
            group = packets[start : start + _PACKETS_PER_PAGE]
            self._samples_out += len(group) * self.frame_samples
            end, flags = self._samples_out, 0
            if total_samples is not None and start + len(group) == len(packets):
                # An early position on the last page tells a decoder to drop the padding.
                end, flags = self.delay_samples + total_samples, ogg.LAST_PAGE
            pages.append(_page(self._next_page, group, end * self._granules_per_sample, flags))
            self._next_page += 1
        return b"".join(pages)


def _page(number: int, packets: list[bytes], granule: int, flags: int) -> bytes:
    lacing = b"".join(b"\xff" * (len(p) // 255) + bytes([len(p) % 255]) for p in packets)
    header = ogg.PAGE_HEADER.pack(ogg.MAGIC, flags, granule, _SERIAL, number, 0, len(lacing))
    return ogg.with_checksum(header + lacing + b"".join(packets))
