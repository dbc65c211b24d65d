"""Timing the pieces of a segment's work, and the waits between them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from antiphon_workers.runtime.trace import Stage, Trace


class Stopwatch:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.ready_since = time.monotonic()
        """When the segment's last piece of work ended."""

    @contextmanager
    def piece(self, stage: Stage, name: str) -> Iterator[None]:
        """Time a piece as `name`, and how long it waited for its turn as `name_wait`."""
        now = time.monotonic()
        self.trace.add_time(f"{name}_wait", now - self.ready_since)
        if stage is Stage.SYNTH:
            self.trace.add_span(Stage.FINALIZE_WAIT, self.ready_since, now)
        with self.trace.stage(stage), self.trace.timer(name):
            yield
        self.ready_since = time.monotonic()
