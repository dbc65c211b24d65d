"""The one budget for all that callers make the coordinator hold, counted as it arrives.

Large messages may fill only a share of it, so that they can't crowd out ordinary calls. When
something doesn't fit, room is taken from input that is slow to arrive, and then from idle
connections. A call that is at work is never ended for another's sake.
"""

import asyncio
import math
import time
from collections.abc import Callable
from typing import Self

from antiphon_server.config import Limits
from antiphon_server.errors import CallError, Reason

SMALL_BYTES = 1 << 20
"""A message past this size is large."""

_LARGE_SHARE = 0.75

_LEAST_ORDINARY_BYTES = 32 << 20
"""What ordinary calls always have, however small the budget."""

_JUDGED_AFTER_S = 1.0
"""A large message has this long to show its speed before a faster one may take its room."""


class Intake:
    def __init__(self, budget_bytes: Callable[[], int], limits: Callable[[], Limits]) -> None:
        self.budget_bytes = budget_bytes
        self.limits = limits
        self.held_bytes = 0
        self.large_bytes = 0
        self.arriving: dict[Arrival, None] = {}
        self.dismiss_idle: Callable[[], bool] = lambda: False
        """Ends the connection that will be missed least, and says whether there was one."""

    def has_room_to_read_ahead(self, backlog_bytes: int) -> bool:
        """Whether a call that holds this much of input that it has not yet used may take more."""
        return self.held_bytes < self._ceiling(large=backlog_bytes > SMALL_BYTES)

    def make_room(self, asker: "Holding", size_bytes: int, *, large: bool) -> None:
        if not large and self.held_bytes + size_bytes < _LEAST_ORDINARY_BYTES:
            return
        while self.held_bytes - asker.size_bytes + size_bytes > self._ceiling(large=large):
            if large and self.large_bytes == asker.large_bytes:
                return  # one that is alone always fits
            rival = (self._slower_than if large else self._larger_than)(asker, size_bytes)
            if rival:
                rival.refuse(overloaded())
            elif large or not self.dismiss_idle():
                raise overloaded()

    def _ceiling(self, *, large: bool) -> float:
        budget = self.budget_bytes()
        if large:
            return budget * _LARGE_SHARE
        kept = max(budget * (1 - _LARGE_SHARE), _LEAST_ORDINARY_BYTES)
        return max(budget, self.large_bytes + kept)

    def _slower_than(self, asker: "Holding", size_bytes: int) -> "Arrival | None":
        """The slowest large message, if it is far slower. Equals would only ruin each other."""
        now = time.monotonic()
        judged = (a for a in self.arriving if a.large_bytes and now > a.began_at + _JUDGED_AFTER_S)
        speeds = {arrival: arrival.speed(arrival.size_bytes, now) for arrival in judged}
        slowest = min(speeds, key=speeds.__getitem__, default=None)
        return slowest if slowest and 2 * speeds[slowest] < asker.speed(size_bytes, now) else None

    def _larger_than(self, asker: "Holding", size_bytes: int) -> "Arrival | None":
        others = (arrival for arrival in self.arriving if arrival is not asker)
        largest = max(others, key=lambda arrival: arrival.size_bytes, default=None)
        return largest if largest and largest.size_bytes > size_bytes else None


class Holding:
    """Some bytes in the budget. Once it is closed it counts nothing, whatever it is told."""

    def __init__(self, intake: Intake, among: set["Holding"] | None = None) -> None:
        """It is in `among` until it is closed."""
        self.intake = intake
        self.size_bytes = self.large_bytes = 0
        self.closed = False
        self._among = set() if among is None else among
        self._among.add(self)

    def resize(self, size_bytes: int, *, large: bool = False) -> None:
        """Raises `CallError` if it would grow and there is no room."""
        if size_bytes > self.size_bytes and not self.closed:
            self.intake.make_room(self, size_bytes, large=large)
        self.count(size_bytes, large=large)

    def count(self, size_bytes: int, *, large: bool = False) -> None:
        """Like `resize`, for what is too late to refuse."""
        if not self.closed:
            large_bytes = size_bytes if large else 0
            self.intake.held_bytes += size_bytes - self.size_bytes
            self.intake.large_bytes += large_bytes - self.large_bytes
            self.size_bytes, self.large_bytes = size_bytes, large_bytes

    def speed(self, size_bytes: int, now: float) -> float:
        """The bytes a second at which it has come to that size."""
        return math.inf

    def close(self) -> None:
        self.count(0)
        self.closed = True
        self._among.discard(self)


class Arrival(Holding):
    """Input on its way in. A message that is unfinished must keep coming, and may lose its room.

    It starts with `first_message_timeout_s` in hand. Its bytes earn time at
    `min_bytes_per_second`, but never more than it started with.
    """

    def __init__(self, intake: Intake, among: set[Holding] | None = None) -> None:
        super().__init__(intake, among)
        self.refusal: CallError | None = None
        self.on_refusal: Callable[[CallError], None] = lambda _: None
        self.awaited = True
        """False while the server isn't reading, which is not the sender's fault."""
        self.began_at = self._due_at = 0.0
        self._timer: asyncio.TimerHandle | None = None
        self._reader: asyncio.Task[object] | None = None

    def hold(self, size_bytes: int, *, large: bool) -> None:
        """Like `resize`, but a refusal goes to the reader."""
        try:
            self.resize(size_bytes, large=large)
        except CallError as error:
            self.refuse(error)

    def progress(self, count: int) -> None:
        """Some bytes came, of a message that is still unfinished."""
        limits, now = self.intake.limits(), time.monotonic()
        latest = now + limits.first_message_timeout_s
        if self._timer:
            self._due_at = min(self._due_at + count / limits.min_bytes_per_second, latest)
        elif not self.closed:
            self.began_at, self._due_at = now, latest
            self.intake.arriving[self] = None
            self._check()

    def whole(self) -> None:
        """The message is finished. It counts until it is resized."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
            del self.intake.arriving[self]

    def expect(self) -> None:
        """The server reads again, so the sender's time starts afresh."""
        if self._timer and not self.awaited:
            self._due_at = time.monotonic() + self.intake.limits().first_message_timeout_s
        self.awaited = True

    def reading(self) -> Self:
        """Wait for input in this block, which a refusal ends with its `CallError`."""
        return self

    async def __aenter__(self) -> None:
        if self.refusal:
            raise self.refusal
        self.expect()
        self._reader = asyncio.current_task()

    async def __aexit__(self, *_: object) -> None:
        reader, self._reader, self.awaited = self._reader, None, False
        if self.refusal and reader and not reader.uncancel():
            raise self.refusal from None

    def refuse(self, error: CallError) -> None:
        if not self.refusal:
            self.refusal = error
            self.close()
            if self._reader:
                self._reader.cancel()
            else:
                self.on_refusal(error)

    def speed(self, size_bytes: int, now: float) -> float:
        return size_bytes / max(now - self.began_at, 1e-3) if self._timer else math.inf

    def close(self) -> None:
        self.whole()
        super().close()

    def _check(self) -> None:
        limits, left_s = self.intake.limits(), self._due_at - time.monotonic()
        if left_s > 0 or not self.awaited:
            wait_s = left_s if left_s > 0 else limits.first_message_timeout_s
            self._timer = asyncio.get_running_loop().call_later(wait_s, self._check)
            return
        message = (
            f"a message stopped arriving for {limits.first_message_timeout_s:g} s, or came at "
            f"under {limits.min_bytes_per_second} bytes a second; send each one without a pause"
        )
        self.refuse(CallError(Reason.TIMED_OUT, message))


def overloaded() -> CallError:
    return CallError(
        Reason.OVERLOADED,
        "the server holds as much of other calls' input as limits.max_held_bytes allows; retry "
        "shortly or on another node, or stream it in messages of at most 1 MiB",
        retry_after_s=1.0,
    )
