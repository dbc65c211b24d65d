"""SHA-256 checks: nothing is parsed or run before its digest has matched."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from antiphon_server.errors import StartError


@dataclass(frozen=True)
class PinnedFile:
    path: Path
    sha256: str

    def verify(self, if_meant: str = "run `antiphon lock` again") -> None:
        if (found := sha256(self.path)) != self.sha256:
            raise StartError(
                f"{self.path} has SHA-256 {found}, but {self.sha256} is expected. Restore the "
                f"file, or delete it if it is a download. If you changed it on purpose, {if_meant}."
            )


def sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise StartError(f"can't read {path}: {error.strerror}") from None
