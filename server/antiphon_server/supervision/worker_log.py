"""Where a worker's output goes: the server's log, tagged, or a file of its own."""

import logging
import os
from collections import deque
from pathlib import Path

from antiphon_server.errors import StartError

log = logging.getLogger("antiphon_server.workers")

_TAIL_LINES = 40


class WorkerLog:
    def __init__(self, tag: str, path: Path | None) -> None:
        self.tail: deque[str] = deque(maxlen=_TAIL_LINES)
        self._tag = tag
        self._path = path
        if path:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
            except OSError as error:
                raise StartError(f"log_file: can't write {path}: {error.strerror}") from None

    def write(self, line: str) -> None:
        self.tail.append(line)
        if self._path:
            try:
                # Opened each time, so that it can be rotated.
                with open(self._path, "a", opener=_without_waiting) as file:
                    print(f"[{self._tag}] {line}", file=file)
                return
            except OSError:
                pass  # a full disk or a stalled pipe must not cost the line, nor block the worker
        log.info("[%s] %s", self._tag, line)


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK, 0o666)
