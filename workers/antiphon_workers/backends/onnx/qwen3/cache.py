"""Where sequences keep their attention keys and values.

ONNX Runtime updates a batch's keys and values in place if they are adjacent rows of one array. So
a sequence takes a seat in that array, and is copied only when the batch around it changes. One
that loses its seat is parked in an array of its own, so any number of sequences may be open.
"""

import math
import mmap
from collections.abc import Sequence

import numpy as np

from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3.shape import DecoderShape


class Cache:
    """One sequence's past. It starts empty, and belongs to the first decoder that extends it."""

    def __init__(self) -> None:
        self.length = 0
        self.parked: Floats | None = None

    def restore(self, saved: Floats) -> None:
        """Start a new cache from what `Decoder.save` gave, which it leaves unchanged."""
        self.length, self.parked = saved.shape[2], saved

    def truncate(self, length: int) -> None:
        """Forget every position from `length` on. Truncating to 0 gives its memory up for reuse."""
        self.length = min(self.length, length)
        if not self.length:
            self.parked = None


class Seats:
    def __init__(self, shape: DecoderShape, count: int, capacity: int) -> None:
        dimensions = (2 * shape.layers, count, shape.kv_heads, capacity, shape.head_width)
        # NumPy would ask for huge pages, and so make resident the positions that nobody reaches.
        memory = mmap.mmap(-1, 4 * math.prod(dimensions), flags=mmap.MAP_PRIVATE)
        if hasattr(mmap, "MADV_NOHUGEPAGE"):
            memory.madvise(mmap.MADV_NOHUGEPAGE)
        self.array: Floats = np.frombuffer(memory, np.float32).reshape(dimensions)
        """Each layer's keys, then its values."""
        self._occupants = [Cache() for _ in range(count)]

    def arrange(self, caches: Sequence[Cache]) -> list[int]:
        """Seat the caches side by side, copying as little as possible, and return their seats."""

        def positions_to_copy(first: int) -> int:
            present = self._occupants[first : first + len(caches)]
            return sum(cache.length for cache in set(present) ^ set(caches))

        first = min(range(len(self._occupants) - len(caches) + 1), key=positions_to_copy)
        row = range(first, first + len(caches))
        for seat, occupant in enumerate(self._occupants):
            if (seat in row) != (occupant in caches):
                self._park(seat)
        vacant = [seat for seat in row if self._occupants[seat] not in caches]
        standing = [cache for cache in caches if cache not in self._occupants]
        for seat, cache in zip(vacant, standing, strict=True):
            self._seat(seat, cache)
        return [self._occupants.index(cache) for cache in caches]

    def copy(self, cache: Cache) -> Floats:
        """A seated cache's keys and values."""
        return self.array[:, self._occupants.index(cache), :, : cache.length].copy()

    def _park(self, seat: int) -> None:
        if (cache := self._occupants[seat]).length:
            cache.parked = self.copy(cache)
        self._occupants[seat] = Cache()

    def _seat(self, seat: int, cache: Cache) -> None:
        if cache.parked is not None:
            self.array[:, seat, :, : cache.length] = cache.parked[:, :, : cache.length]
        self._occupants[seat], cache.parked = cache, None
