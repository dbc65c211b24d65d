"""A whole file, which is read a slice at a time wherever it is kept."""

import os
from dataclasses import dataclass
from typing import IO, Protocol


class WholeFile(Protocol):
    """As much of `bytes` as decoding needs."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> bytes: ...


@dataclass(frozen=True)
class StoredBytes:
    """A file on disk. Only the slices that are asked for are read."""

    file: IO[bytes]
    size_bytes: int

    def __len__(self) -> int:
        return self.size_bytes

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(len(self))
        return os.pread(self.file.fileno(), max(stop - start, 0), start)
