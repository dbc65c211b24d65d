"""A recording on its way to a stream: as fast as it is taken, or at speaking pace."""

import io
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from antiphon_client import AudioFormat
from antiphon_client.cli.files import Encoding

SAMPLE_BYTES = {Encoding.PCM_S16LE: 2, Encoding.PCM_F32LE: 4, Encoding.MULAW: 1, Encoding.ALAW: 1}
_CHUNK_BYTES = 64 * 1024
_FRAMES_PER_SECOND = 20


def speaking_pace(file: Path, encoding: Encoding | None, form: AudioFormat) -> float | None:
    """In bytes a second. None if the file doesn't say how long it is."""
    if encoding in SAMPLE_BYTES:
        return SAMPLE_BYTES[encoding] * (form.sample_rate_hz or 8000) * form.channels
    from antiphon_client.profiler.recordings import duration_s  # PyAV is slow to import.

    seconds = duration_s(file)
    return file.stat().st_size / seconds if seconds else None


def at_pace(chunks: Iterable[bytes], bytes_per_second: float) -> Iterator[bytes]:
    """Each chunk at the moment when a microphone would have had it."""
    due = time.monotonic()
    for chunk in chunks:
        due += len(chunk) / bytes_per_second
        time.sleep(max(0, due - time.monotonic()))
        yield chunk


class Upload:
    """A file's bytes for a stream, remembering the start so that a pipe can be sent again whole."""

    def __init__(self, file: io.FileIO, bytes_per_second: float | None, limit_bytes: int) -> None:
        self.is_pipe = not file.seekable()
        self.read_bytes = 0
        self._file = file
        self._pace = bytes_per_second
        self._limit_bytes = limit_bytes
        self._kept = bytearray()
        self._reading = threading.Lock()

    def chunks(self) -> Iterator[bytes]:
        size = max(1, int(self._pace / _FRAMES_PER_SECOND)) if self._pace else _CHUNK_BYTES
        chunks = iter(lambda: self._read(size), b"")
        return at_pace(chunks, self._pace) if self._pace else chunks

    def whole(self) -> bytes | None:
        """None if that is more than the server takes in one message."""
        if not self.is_pipe:
            with self._reading:
                self._file.seek(0)
                audio = self._file.read(self._limit_bytes + 1)
            return audio if len(audio) <= self._limit_bytes else None
        while len(self._kept) <= self._limit_bytes:
            if not self._read(_CHUNK_BYTES):
                return bytes(self._kept)
        return None

    def _read(self, size: int) -> bytes:
        with self._reading:
            chunk = self._file.read(size)
            self.read_bytes += len(chunk)
            if self.is_pipe and len(self._kept) <= self._limit_bytes:
                self._kept += chunk
            return chunk
