"""Keeps workers' warm-ups apart, since capacity measured beside a busy neighbour is too low."""

import asyncio
from contextlib import suppress

from antiphon_server.concurrency import Changes

_LONGEST_WAIT_S = 30.0
"""One model that is slow to load, or hangs, must not keep the others from serving."""


class StartupTurns:
    def __init__(self) -> None:
        self._busy: set[str] = set()
        self._changes = Changes()

    def begin(self, worker: str) -> None:
        self._busy.add(worker)

    def end(self, worker: str) -> None:
        self._busy.discard(worker)
        self._changes.notify()

    async def wait_to_be_alone(self, worker: str) -> None:
        """Step aside until no other worker is verifying, loading or warming up."""
        self.end(worker)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_S):
                await self._changes.until(lambda: not self._busy)
        self.begin(worker)
