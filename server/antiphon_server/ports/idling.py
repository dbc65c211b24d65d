"""When there is no room, whoever has been idle longest gives way."""

import time
from collections.abc import Iterable
from typing import Protocol, TypeVar

from antiphon_server.errors import CallError, Reason

IDLE_AFTER_S = 1.0
"""A shorter silence is only the gap between a stream's messages."""


class Idler(Protocol):
    def idle_since(self) -> float | None:
        """None while it has work, and once it has been told to go."""

    def give_way(self) -> None: ...


Some = TypeVar("Some", bound=Idler)


def longest_idle(idlers: Iterable[Some]) -> Some | None:
    longest, earliest = None, time.monotonic() - IDLE_AFTER_S
    for idler in idlers:
        if (since := idler.idle_since()) is not None and since < earliest:
            longest, earliest = idler, since
    return longest


def gave_way() -> CallError:
    return CallError(
        Reason.TIMED_OUT,
        "the server had no room for another, and this stream had been idle longest; open a new "
        "one when there is something to send",
    )
