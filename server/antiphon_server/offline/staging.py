"""Filling a folder all at once, with no loss of a file that somebody else put there or changed."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from antiphon_server.errors import StartError
from antiphon_server.supervision.verification import PinnedFile, sha256

_RECEIPT = ".antiphon-fetch.json"
"""The SHA-256 of each file as it was written, by its path in the folder."""
_DIGESTS = TypeAdapter(dict[str, str])


class Staging:
    """Files wait in a scratch folder until all of them are there."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self._folder, self._scratch = folder, scratch
        self._waiting: list[str] = []
        try:
            self._written = _DIGESTS.validate_json((folder / _RECEIPT).read_bytes())
        except (FileNotFoundError, ValidationError):
            self._written = {}

    def copy(self, name: str, original: PinnedFile) -> None:
        if self._is_needed(name, original.sha256):
            shutil.copyfile(original.path, copy := self._place(name))
            PinnedFile(copy, original.sha256).verify()

    def write(self, name: str, text: str) -> None:
        (draft := self._scratch / "draft").write_text(text, encoding="utf-8")
        self.copy(name, PinnedFile(draft, sha256(draft)))

    def commit(self) -> None:
        self._place(_RECEIPT).write_bytes(_DIGESTS.dump_json(self._written, indent=2))
        for name in self._waiting:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._scratch / name).replace(self._folder / name)

    def _is_needed(self, name: str, digest: str) -> bool:
        present = sha256(path) if (path := self._folder / name).exists() else None
        if present not in (None, digest, self._written.get(name)):
            raise StartError(
                f"{path} would be replaced, and {_RECEIPT} doesn't show that `antiphon fetch` left "
                "it as it is. Move it away, or choose another folder. Nothing was changed."
            )
        self._written[name] = digest
        return present != digest

    def _place(self, name: str) -> Path:
        self._waiting.append(name)
        (path := self._scratch / name).parent.mkdir(parents=True, exist_ok=True)
        return path


@contextmanager
def filling(folder: Path) -> Iterator[Staging]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
            yield (staging := Staging(folder, Path(scratch)))
            staging.commit()
    except OSError as error:
        raise StartError(f"can't fill {folder}: {error}") from None
