"""How a call learns that its node is draining."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class DrainNotice:
    def __init__(self) -> None:
        self.flushes = False
        """The call has results to send when the time runs out."""
        self.cut_short = False
        """The time ran out inside `until_expired`, so the call is flushing what it has."""
        self._given = asyncio.Event()
        self._expires_at: float | None = None
        self._limit: asyncio.Timeout | None = None

    def give(self, grace_s: float) -> None:
        self._expires_at = asyncio.get_running_loop().time() + grace_s
        self._given.set()
        if self._limit:
            self._limit.reschedule(self._expires_at)

    async def grace_s(self) -> float:
        """Wait for the notice, and return the time that is left."""
        await self._given.wait()
        assert self._expires_at is not None
        # Rounded, or the subtraction could give a hair more than was granted.
        return max(round(self._expires_at - asyncio.get_running_loop().time(), 3), 0.0)

    @asynccontextmanager
    async def until_expired(self) -> AsyncIterator[None]:
        """Leave the block when the time runs out. The call then has a little longer to flush."""
        self.flushes = True
        try:
            async with asyncio.timeout_at(self._expires_at) as self._limit:
                yield
        except TimeoutError:
            self.cut_short = True
        finally:
            self._limit = None
