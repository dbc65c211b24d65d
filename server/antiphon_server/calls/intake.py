"""The budget for large messages: those that calls hold, and those that are still arriving."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from antiphon_server.errors import CallError, Reason
from antiphon_server.supervision import linux

SMALL_BYTES = 1 << 20
"""A message up to this size is never refused, so large ones can't crowd out ordinary calls."""

_ORDINARY_GROWTH_BYTES = 16 << 20
_LOOK_S = 0.02
_LOOKS_TO_BE_LARGE = 4


class Intake:
    def __init__(self, budget_bytes: Callable[[], int]) -> None:
        self.held_bytes = 0
        self._budget_bytes = budget_bytes
        self._arriving: dict[asyncio.Timeout, int] = {}
        """In order of arrival, each with the number of looks that it has outlasted."""
        self._timer: asyncio.TimerHandle | None = None
        self._other_bytes: int | None = None
        """What the process held besides, before the requests that are now arriving."""

    @contextmanager
    def holding(self, size_bytes: int) -> Iterator[None]:
        """Count a message for the length of the block. One that is alone always fits."""
        counted = size_bytes if size_bytes > SMALL_BYTES else 0
        if counted and self.held_bytes and self.held_bytes + counted > self._budget_bytes():
            raise _overloaded()
        self.held_bytes += counted
        try:
            yield
        finally:
            self.held_bytes -= counted

    @asynccontextmanager
    async def arriving(self) -> AsyncIterator[None]:
        """Wait in this block for a unary request, if the transport gives it only when it is whole.

        Its size can't be known until then, so the process's own growth is watched instead.
        """
        try:
            async with asyncio.timeout(None) as limit:
                self._arriving[limit] = 0
                self._look_soon()
                try:
                    yield
                finally:
                    self._arriving.pop(limit, None)
        except TimeoutError:
            raise _overloaded() from None

    def _look_soon(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_LOOK_S, self._look)

    def _look(self) -> None:
        self._timer = None
        if not self._arriving:
            self._other_bytes = None
            return
        self._look_soon()
        other = linux.allocated_bytes() - self.held_bytes
        self._other_bytes = other if self._other_bytes is None else min(other, self._other_bytes)
        self._arriving = {limit: looks + 1 for limit, looks in self._arriving.items()}
        growth = other - self._other_bytes
        if growth > _ORDINARY_GROWTH_BYTES and self.held_bytes + growth > self._budget_bytes():
            large = [
                limit for limit, looks in self._arriving.items() if looks >= _LOOKS_TO_BE_LARGE
            ]
            # The newer half goes, so that the others can finish.
            for limit in large[(len(large) + (not self.held_bytes)) // 2 :]:
                del self._arriving[limit]
                limit.reschedule(0)


def _overloaded() -> CallError:
    return CallError(
        Reason.OVERLOADED,
        "the server holds as much of other calls' input as limits.max_held_bytes allows; retry "
        "shortly or on another node, or stream it in messages of at most 1 MiB",
        retry_after_s=1.0,
    )
