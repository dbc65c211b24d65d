"""Tells the tags that may close an ADTS AAC file from damage. FFmpeg's demuxer fails on both."""

import io

_ADTS_HEADER_BYTES = 7
_ID3V1_BYTES = 128
_APE_MAGIC = b"APETAGEX"
_APE_HEADER_BYTES = 32
_READ_BYTES = 32 * 1024
# FFmpeg reads no further than this ahead of the packet that it gives.
_MOST_KEPT_BYTES = 4 * _READ_BYTES


class TaggedFile:
    """A file that can't seek, and that keeps what has been read beyond its last packet."""

    def __init__(self, file: io.RawIOBase) -> None:
        self._file = file
        self._recent = bytearray()
        self._size_bytes = 0
        self._audio_end = 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size) or b""
        self._size_bytes += len(data)
        self._recent += data
        del self._recent[:-_MOST_KEPT_BYTES]
        return data

    def saw_packet(self, position: int | None, size: int) -> None:
        self._audio_end = (position or 0) + size

    def only_tags_remain(self) -> bool:
        """Whether the last packet is followed by an APE tag, an ID3v1 tag or both, and no more."""
        start = self._look(self._audio_end, _APE_HEADER_BYTES)
        end = self._audio_end
        if start.startswith(_APE_MAGIC):
            end += _APE_HEADER_BYTES + int.from_bytes(start[12:16], "little")
        if self._look(end, 3) == b"TAG":
            end += _ID3V1_BYTES
        return end > self._audio_end and not self._look(end, 1) and self._size_bytes == end

    def only_zeros_remain(self) -> bool:
        """Whether the last packet is followed by no more than part of a header, and zeros."""
        position = self._audio_end + _ADTS_HEADER_BYTES
        while (data := self._look(position, _READ_BYTES)) and not any(data):
            position += len(data)
        return self._audio_end + _ADTS_HEADER_BYTES < position == self._size_bytes

    def _look(self, position: int, size: int) -> bytes:
        while self._size_bytes < position + size and self.read(_READ_BYTES):
            pass
        start = position - (self._size_bytes - len(self._recent))
        return bytes(self._recent[start : start + size]) if start >= 0 else b""
