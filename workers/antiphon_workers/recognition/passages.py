"""Which of a file's utterances are heard together. Pure.

A passage is a run of one channel's utterances. Its edges are decided as the audio is scanned and
are kept in the checkpoint, so they depend on neither load nor message sizes nor a worker's death.
"""

from collections.abc import Iterable, Sequence

from antiphon.worker.v1.checkpoint_pb2 import PendingUtterance
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ

SPAN_SAMPLES = 45 * SAMPLE_RATE_HZ
"""The longest that an utterance's start waits. The coordinator stops sending audio when 60 s are
unsettled, so this must be less."""


def gather(ended: PendingUtterance, waiting: Sequence[PendingUtterance], room: int) -> None:
    """Add an utterance to its channel's open passage, or close that and begin another."""
    held = sum(each.end - each.start for each in (*waiting, ended))
    if held > room:
        close(waiting)
    ended.joins = bool(waiting) and held <= room
    ended.waits = ended.end - ended.start < room


def close_overdue(waiting: Sequence[PendingUtterance], position: int) -> None:
    overdue = {each.channel for each in waiting if position - each.start >= SPAN_SAMPLES}
    close(each for each in waiting if each.channel in overdue)


def close(waiting: Iterable[PendingUtterance]) -> None:
    for each in waiting:
        each.waits = False
