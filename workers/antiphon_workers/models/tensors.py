"""Reads safetensors files as float32."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy the bfloat16 that weights are often stored in)
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from antiphon_workers.models import Floats
from antiphon_workers.runtime.engine import SetupError


class Tensors:
    """A checkpoint's tensors by name, from one file or several. None is kept once it is read."""

    def __init__(self, *paths: Path) -> None:
        self._paths: dict[str, Path] = {}
        for path in paths:
            with _opened(path) as file:
                self._paths |= dict.fromkeys(file.keys(), path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __contains__(self, name: str) -> bool:
        return name in self._paths

    def __getitem__(self, name: str) -> Floats:
        return np.asarray(self.stored(name), np.float32)

    def stored(self, name: str) -> NDArray[Any]:
        """In the checkpoint's own type, which is often half the size."""
        with _opened(self._path(name)) as file:
            return np.asarray(file.get_tensor(name))

    def rows(self, name: str, indices: Sequence[int]) -> Floats:
        """Read some rows of a table that is too large to be worth holding in memory."""
        with _opened(self._path(name)) as file:
            table = file.get_slice(name)
            return np.concatenate([table[row : row + 1] for row in indices]).astype(np.float32)

    def _path(self, name: str) -> Path:
        if name not in self:
            raise SetupError(
                f"the checkpoint lacks the tensor {name}; use all its files, as they were released"
            )
        return self._paths[name]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # Afresh each time: while the file is open, all that was read from it counts as resident.
    try:
        with safe_open(path, "np") as file:
            yield file
    except SafetensorError as error:
        raise SetupError(
            f"can't read {path.name} ({error}); use the checkpoint as it was released"
        ) from None
