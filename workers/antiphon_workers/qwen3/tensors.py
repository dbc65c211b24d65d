"""Reads a safetensors file as float32."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import ml_dtypes  # noqa: F401 (teaches NumPy the bfloat16 that Qwen's weights are stored in)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from antiphon_workers.runtime.engine import SetupError

Floats: TypeAlias = NDArray[np.float32]


class Tensors:
    """A checkpoint's tensors by name. Each is read when it is asked for, and none is kept."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __getitem__(self, name: str) -> Floats:
        with self._open() as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def rows(self, name: str, indices: Sequence[int]) -> Floats:
        """Read some rows of a table that is too large to be worth holding in memory."""
        with self._open() as file:
            table = file.get_slice(name)
            return np.concatenate([table[row : row + 1] for row in indices]).astype(np.float32)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        # Afresh each time: while the file is open, all that was read from it counts as resident.
        try:
            with safe_open(self._path, "np") as file:
                yield file
        except SafetensorError as error:
            raise SetupError(
                f"can't read {self._path.name} ({error}); use the checkpoint as it was released"
            ) from None
