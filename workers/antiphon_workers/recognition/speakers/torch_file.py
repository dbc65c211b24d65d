"""The float32 tensors of a file in torch's older format, read without torch and without running
anything that the file names."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from antiphon_workers.models import Floats


class _Tensor(NamedTuple):
    storage: str
    offset: int
    shape: tuple[int, ...]


def _tensor(storage: str, offset: int, shape: tuple[int, ...], *_: object) -> _Tensor:
    return _Tensor(storage, offset, shape)


_ALLOWED = {
    ("collections", "OrderedDict"): OrderedDict,
    ("torch", "FloatStorage"): None,
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it names {module}.{name}, which is not plain data")
        return _ALLOWED[module, name]

    def persistent_load(self, pid: Any) -> Any:
        return pid[2]  # the storage's key


def read_tensors(path: Path, entry: str) -> dict[str, Floats]:
    """Those under one entry of the saved dictionary. They must be contiguous."""
    with path.open("rb") as file:
        _magic, _version, _system, saved, keys = (_Unpickler(file).load() for _ in range(5))
        storages = {
            key: np.frombuffer(file.read(4 * int.from_bytes(file.read(8), "little")), "<f4")
            for key in keys
        }
    return {
        name: storages[storage][offset : offset + np.prod(shape)].reshape(shape)
        for name, (storage, offset, shape) in saved[entry].items()
    }
