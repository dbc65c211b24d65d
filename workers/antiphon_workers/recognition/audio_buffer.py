"""A stream's unsettled audio, addressed by position on the stream's own clock."""

import numpy as np

from antiphon_workers.runtime.engine import Samples


class AudioBuffer:
    """Holds frames `start` to `end`. Memory follows what is held, not what has passed through."""

    def __init__(self, start: int = 0) -> None:
        self.start = start
        self.end = start
        self._origin = start
        self._store: Samples = np.empty((0, 0), np.float32)  # (channels, capacity)

    @property
    def size_bytes(self) -> int:
        return self._store.nbytes

    def append(self, audio: Samples) -> None:
        """Add audio of shape (channels, frames)."""
        channels, frames = audio.shape
        if self.end + frames - self._origin > self._store.shape[1] or not self._store.size:
            self._move(channels, frames)
        offset = self.end - self._origin
        self._store[:, offset : offset + frames] = audio
        self.end += frames

    def read(self, start: int, end: int) -> Samples:
        """A view of shape (channels, frames). It stays valid: no frame is ever overwritten."""
        if not self.start <= start <= end <= self.end:
            raise IndexError(f"frames {start}-{end} are outside {self.start}-{self.end}")
        view = self._store[:, start - self._origin : end - self._origin]
        view.flags.writeable = False
        return view

    def drop_before(self, position: int) -> None:
        self.start = min(max(self.start, position), self.end)
        channels, capacity = self._store.shape
        if self.end - self.start < capacity // 2:
            self._move(channels, 0)

    def _move(self, channels: int, more_frames: int) -> None:
        """Move to a new store, with a quarter to spare so that moves are rare."""
        held = self.end - self.start
        store = np.empty((channels, (held + more_frames) * 5 // 4), np.float32)
        if held:
            store[:, :held] = self.read(self.start, self.end)
        self._store, self._origin = store, self.start
