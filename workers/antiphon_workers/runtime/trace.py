"""What a worker records about one call, for its profile."""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from enum import StrEnum

from antiphon.v1.profile_pb2 import Timing
from antiphon.worker.v1 import worker_pb2


class Stage(StrEnum):
    """The profile's stages that a worker records. Engines use the first five."""

    PREPARE = "prepare"
    PREFILL = "prefill"
    MERGE = "merge"
    DECODE = "decode"
    SYNTH = "synth"
    DISPATCH_WAIT = "dispatch_wait"
    STEP_WAIT = "step_wait"
    FINALIZE_WAIT = "finalize_wait"


class Trace:
    """Collects stages, timers and counters until the job's next event. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._message = worker_pb2.Trace()
        self._timers: dict[str, Timing] = {}

    def stage(self, name: Stage) -> AbstractContextManager[None]:
        """Count the block's time as a stage of this call."""
        return stage(name, [self])

    def timer(self, name: str) -> AbstractContextManager[None]:
        """Add the block's time to one of the engine's own timers, which may overlap."""
        return timer(name, [self])

    def add_span(self, name: Stage, started_at: float, ended_at: float) -> None:
        """Record a stage between two readings of `time.monotonic`."""
        with self._lock:
            self._message.spans.add(stage=name, started_at=started_at, ended_at=ended_at)

    def add_time(self, name: str, seconds: float) -> None:
        ms = seconds * 1000
        with self._lock:
            if (timing := self._timers.get(name)) is None:
                timing = self._timers[name] = Timing(name=name, min_ms=ms)
            timing.total_ms += ms
            timing.calls += 1
            timing.min_ms = min(timing.min_ms, ms)
            timing.max_ms = max(timing.max_ms, ms)

    def count(self, name: str, amount: int = 1) -> None:
        with self._lock:
            self._message.counts[name] += amount

    def peak(self, name: str, value: int) -> None:
        """Keep a counter at the highest value that it is given."""
        with self._lock:
            self._message.peaks[name] = max(self._message.peaks[name], value)

    def notice(self, sentence: str) -> None:
        """Tell the caller something about its result. It must not quote the text or the speech."""
        with self._lock:
            self._message.notices.append(sentence)

    def take(self) -> worker_pb2.Trace:
        """Hand over what was recorded since the last call."""
        with self._lock:
            message, self._message = self._message, worker_pb2.Trace()
            message.timers.extend(self._timers.values())
            self._timers = {}
        return message


@contextmanager
def stage(name: Stage, traces: Iterable[Trace]) -> Iterator[None]:
    """Count the block's time as a stage of every call in a batch."""
    started_at = time.monotonic()
    try:
        yield
    finally:
        ended_at = time.monotonic()
        for trace in traces:
            trace.add_span(name, started_at, ended_at)


@contextmanager
def timer(name: str, traces: Iterable[Trace]) -> Iterator[None]:
    """Add the block's time to a timer of every call in a batch."""
    started_at = time.monotonic()
    try:
        yield
    finally:
        seconds = time.monotonic() - started_at
        for trace in traces:
            trace.add_time(name, seconds)
