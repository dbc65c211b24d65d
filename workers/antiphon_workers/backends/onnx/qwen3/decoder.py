"""Runs the Qwen3 decoder over a batch of sequences that join and leave at will."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from antiphon_workers.backends.onnx import int8
from antiphon_workers.backends.onnx.qwen3.cache import Cache, Seats
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3.shape import DecoderShape


class Decoder:
    """The graph that `write_decoder` wrote, for sequences of up to `capacity` positions.

    No row is padded and none attends to another, so a sequence's results don't depend on its batch.
    """

    def __init__(
        self, path: Path, shape: DecoderShape, *, threads: int, max_batch: int, capacity: int
    ) -> None:
        self.capacity = capacity
        self._session = open_session(path, threads, int8.session_settings())
        self._seats = Seats(shape, max_batch, capacity)
        angles = shape.rotary_angles(range(capacity))
        self._rotation = {"cos": np.cos(angles), "sin": np.sin(angles)}
        self._bindings: dict[tuple[int, int], onnxruntime.IOBinding] = {}

    def extend(self, caches: Sequence[Cache], embeddings: Floats) -> Floats:
        """Append (batch, new, width) embeddings, and return their hidden states in that shape.

        Several positions at once need either a batch of one, or caches that are all empty.
        """
        new = embeddings.shape[1]
        longest = max(cache.length for cache in caches) + new
        if longest > self.capacity:
            raise ValueError(f"a sequence of {longest} positions exceeds {self.capacity}")
        seats = self._seats.arrange(caches)
        first = min(seats)
        by_seat = np.argsort(seats)
        inputs = {
            "embeddings": np.ascontiguousarray(embeddings[by_seat]),
            "last_positions": np.array([caches[row].length + new - 1 for row in by_seat], np.int32),
            "longest": np.array([longest], np.int32),
        }
        hidden = np.empty(embeddings.shape, np.float32)

        binding = self._binding(first, len(caches))
        for name, array in inputs.items():
            binding.bind_cpu_input(name, array)
        _bind_output(binding, "result", hidden)
        self._session.run_with_iobinding(binding)
        for cache in caches:
            cache.length += new
        return hidden[[seat - first for seat in seats]]

    def save(self, cache: Cache) -> Floats:
        """The past of a sequence that was just extended, from which others can start."""
        return self._seats.copy(cache)

    def _binding(self, first: int, count: int) -> onnxruntime.IOBinding:
        """Bind some seats as both past and present, which makes attention append in place."""
        if (first, count) not in self._bindings:
            binding = self._bindings[first, count] = self._session.io_binding()
            for name, table in self._rotation.items():
                binding.bind_cpu_input(name, table)
            for index, rows in enumerate(self._seats.array[:, first : first + count]):
                binding.bind_cpu_input(f"past_{index}", rows)
                _bind_output(binding, f"present_{index}", rows)
        return self._bindings[first, count]


def _bind_output(binding: onnxruntime.IOBinding, name: str, array: Floats) -> None:
    binding.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
