"""One line of the doctor's report."""

import shutil
import tempfile
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from antiphon_server.errors import StartError
from antiphon_server.supervision.ledger import readable

_LOW_DISK_BYTES = 1 << 30


class Verdict(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


class Finding(NamedTuple):
    verdict: Verdict
    subject: str
    detail: str


def checked(subject: str, check: Callable[[], tuple[Verdict, str]]) -> Finding:
    try:
        verdict, detail = check()
    except StartError as error:
        verdict, detail = Verdict.FAIL, str(error)
    return Finding(verdict, subject, detail)


def writable_folder(subject: str, path: Path, variable: str, if_unusable: Verdict) -> Finding:
    place = nearest(path)
    try:
        tempfile.TemporaryFile(dir=place).close()
    except OSError as error:
        remedy = f"can't write in {path} ({error.strerror}); {variable} chooses another folder"
        return Finding(if_unusable, subject, remedy)
    free = shutil.disk_usage(place).free
    verdict = Verdict.OK if free >= _LOW_DISK_BYTES else Verdict.NOTE
    return Finding(verdict, subject, f"{path}, with {readable(free)} free")


def nearest(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())
