"""Voice activity for every stream, on a thread of its own so that it never waits for a decode."""

import logging
import threading
from collections.abc import Sequence
from typing import Protocol

from antiphon.worker.v1.worker_pb2 import Failed
from antiphon_workers.recognition.detection.endpointing import SPEECH_PROBABILITY, WINDOW
from antiphon_workers.recognition.detection.voice_activity import Activity, Judge
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.trace import Stage, Trace, stage

log = logging.getLogger(__name__)

ROUND_WINDOWS = 32
"""The most that one stream gets of a round: a second of audio, a millisecond or two of work. So a
stream that sends a minute at once holds the others up by no more than that."""


class Scanned(Protocol):
    """A call, as the scanner sees it."""

    trace: Trace
    closed: bool

    def unscanned(self, max_windows: int) -> list[tuple[Samples, bytes]]: ...

    def scanned(self, activity: Sequence[Activity]) -> None: ...

    def fail(self, cause: Failed.Cause.ValueType, message: str) -> None: ...


def all_speech(channels: Sequence[tuple[Samples, bytes]]) -> list[Activity]:
    """Stands in for voice activity where segments have a fixed length: all may be speech."""
    counts = [len(audio) // WINDOW for audio, _ in channels]
    return [Activity([SPEECH_PROBABILITY] * count, [0.0] * count, b"") for count in counts]


def scan_round(judge: Judge, jobs: Sequence[Scanned]) -> list[Scanned]:
    """Scan some of each job's audio in one batch, and return the jobs that have more."""
    pieces = {job: job.unscanned(ROUND_WINDOWS) for job in jobs}
    activity = []
    if channels := [channel for piece in pieces.values() for channel in piece]:
        with stage(Stage.PREPARE, [job.trace for job, piece in pieces.items() if piece]):
            activity = judge(channels)
    verdicts = iter(activity)
    for job, piece in pieces.items():
        job.scanned([next(verdicts) for _ in piece])
    return [job for job in jobs if job.unscanned(1)]


class Scanner:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._waiting: dict[Scanned, None] = {}
        self._arrival = threading.Condition()
        threading.Thread(target=self._run, name="voice-activity", daemon=True).start()

    def wake(self, job: Scanned) -> None:
        with self._arrival:
            self._waiting[job] = None
            self._arrival.notify()

    def _run(self) -> None:
        while True:
            self._round()

    def _round(self) -> None:
        with self._arrival:
            self._arrival.wait_for(lambda: self._waiting)
            jobs = [job for job in self._waiting if not job.closed]
            self._waiting.clear()
        try:
            for job in scan_round(self._judge, jobs):
                self.wake(job)
        except Exception as error:
            log.exception("voice activity detection failed")
            for job in jobs:
                job.fail(Failed.CAUSE_UNSPECIFIED, f"voice activity detection failed: {error}")
