"""The log on standard error, as lines for people or as one JSON object a line."""

import json
import logging
import os
import select
import sys
import threading
from datetime import UTC, datetime

_BACKLOG_BYTES = 1 << 20
_LAST_LINES_S = 1.0


def configure(level: str, *, as_json: bool) -> None:
    handler = _Unblocking(sys.stderr.fileno())
    handler.setFormatter(
        _Json() if as_json else logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    )
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("antiphon_server").setLevel(level)


def dropped_lines() -> int:
    return sum(h.dropped for h in logging.getLogger().handlers if isinstance(h, _Unblocking))


class _Unblocking(logging.Handler):
    """Never waits for the log's reader. What that can't take yet goes to a thread, or is dropped.

    The descriptor is left blocking, because that setting is shared with whoever started us.
    """

    def __init__(self, descriptor: int) -> None:
        super().__init__()
        self.dropped = self._reported = 0
        self._descriptor = descriptor
        self._backlog = bytearray()
        self._changed = threading.Condition()
        threading.Thread(target=self._write_backlog, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        line = self._line(record)
        with self._changed:
            # A pipe that has room takes this much without waiting.
            if not self._backlog and len(line) <= select.PIPE_BUF and self._has_room():
                line = line[self._write(line) :]
            if len(self._backlog) + len(line) > _BACKLOG_BYTES:
                self.dropped += 1
            elif line:
                self._backlog += line
                self._changed.notify_all()

    def flush(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._backlog, _LAST_LINES_S)

    def _write_backlog(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._backlog)
                data = bytes(self._backlog[: 1 << 16])
            select.select([], [self._descriptor], [])
            written = self._write(data)
            with self._changed:
                del self._backlog[:written]
                if not self._backlog and (lost := self.dropped - self._reported):
                    self._reported = self.dropped
                    message = f"{lost} lines of this log were dropped, as nothing was reading it"
                    record = logging.LogRecord(__name__, logging.WARNING, "", 0, message, (), None)
                    self._backlog += self._line(record)
                self._changed.notify_all()

    def _line(self, record: logging.LogRecord) -> bytes:
        return f"{self.format(record)}\n".encode(errors="backslashreplace")

    def _has_room(self) -> bool:
        return bool(select.select([], [self._descriptor], [], 0)[1])

    def _write(self, data: bytes) -> int:
        try:
            return os.write(self._descriptor, data)
        except BlockingIOError:
            return 0
        except OSError:  # the reader is gone, or the disk is full
            self.dropped += data.count(b"\n")
            self._reported = self.dropped
            return len(data)


class _Json(logging.Formatter):
    """Adds whatever was logged as `extra={"fields": {...}}`, less what is unset."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "exception": record.exc_info and self.formatException(record.exc_info),
            **getattr(record, "fields", {}),
        }
        return json.dumps({name: value for name, value in entry.items() if value not in (None, "")})
