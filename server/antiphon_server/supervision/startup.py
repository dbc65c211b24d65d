"""Keeps workers' warm-ups apart, since capacity measured beside a busy neighbour is too low."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from antiphon_server.tasks import Changes

_LONGEST_WAIT_S = 30.0
"""One model that is slow to load, or hangs, must not keep the others from serving."""


class StartupTurns:
    def __init__(self) -> None:
        self._busy = 0
        self._changes = Changes()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Mark a block that keeps the cores busy."""
        self._busy += 1
        try:
            yield
        finally:
            self._busy -= 1
            self._changes.notify()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """Wait until no other worker is loading or warming up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_S):
                await self._changes.until(lambda: not self._busy)
        with self.working():
            yield
