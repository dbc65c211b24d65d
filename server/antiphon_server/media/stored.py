"""A file on disk that can be decoded as if it were bytes."""

import os
from dataclasses import dataclass, replace
from typing import IO, Self, TypeAlias


@dataclass(frozen=True)
class StoredBytes:
    """Only the slices that are asked for are read, and any thread may ask."""

    file: IO[bytes]
    end: int
    start: int = 0

    def __len__(self) -> int:
        return self.end - self.start

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(len(self))
        return os.pread(self.file.fileno(), max(stop - start, 0), self.start + start)

    def after(self, count: int) -> Self:
        return replace(self, start=self.start + count)


WholeFile: TypeAlias = bytes | StoredBytes
