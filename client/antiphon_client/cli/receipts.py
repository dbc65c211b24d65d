"""A receipt for each result that is written: what it holds, and what it was made from.

A folder's receipts are lines of JSON in one hidden file. That is only ever appended to, so runs
may overlap or be killed.
"""

import hashlib
import json
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

FILE_NAME = ".antiphon-receipts.jsonl"


@dataclass(frozen=True)
class Receipt:
    result: str
    """Its name in this folder."""
    result_sha256: str
    recording: str
    """Its path from this folder."""
    recording_sha256: str
    recording_stamp: str
    """While this stays the same, the recording need not be read to know it."""
    settings_sha256: str


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def read(folder: Path) -> dict[str, list[Receipt]]:
    """By the result's name, the newest first."""
    receipts = defaultdict(list)
    with suppress(FileNotFoundError):
        for line in reversed((folder / FILE_NAME).read_bytes().splitlines()):
            with suppress(ValueError, TypeError):  # as when a full disk cut a line short
                receipt = Receipt(**json.loads(line))
                receipts[receipt.result].append(receipt)
    return receipts


def add(folder: Path, receipt: Receipt) -> None:
    with (folder / FILE_NAME).open("a") as file:
        file.write("\n" + json.dumps(asdict(receipt)))  # the line before may be unfinished
