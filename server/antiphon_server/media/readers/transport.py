"""What MPEG-TS needs that other containers don't."""

import io

from antiphon_server.media.readers.source import Notify

# Its tracks are listed only now and then, and it may renumber them.
OPTIONS = {"probesize": str(1024 * 1024), "merge_pmt_versions": "1"}
# Tables and stuffing may follow the last packet, for about as long as they come between packets.
_LEAST_UNREAD_BYTES = 32 * 1024
_UNREAD_STRIDES = 4


class TransportFile:
    """A file that can't seek. Given one that can, FFmpeg reads its end first and muddles the times.

    It also tells if the stream goes on in a new programme, whose packets PyAV drops in silence.
    """

    def __init__(self, file: io.RawIOBase) -> None:
        self._file = file
        self._size_bytes = 0
        self._last_packet_at = 0
        self._longest_stride_bytes = 0

    def read(self, size: int) -> bytes:
        data = self._file.read(size) or b""
        self._size_bytes += len(data)
        return data

    def saw_packet(self, position: int | None) -> None:
        if position and (stride_bytes := position - self._last_packet_at) > 0:
            self._longest_stride_bytes = max(self._longest_stride_bytes, stride_bytes)
            self._last_packet_at = position

    def check_end(self, notify: Notify) -> None:
        unread_bytes = self._size_bytes - self._last_packet_at
        if unread_bytes > max(_LEAST_UNREAD_BYTES, _UNREAD_STRIDES * self._longest_stride_bytes):
            notify(
                f"the transport stream's last {unread_bytes} bytes are not of the tracks that it "
                "began with, and were not read; send each recording in a call of its own"
            )
