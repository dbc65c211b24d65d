"""Keeps workers' starts apart, where one would spoil what another measures."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from antiphon_server.concurrency import Changes

_LONGEST_WAIT_S = 30.0
"""One model that is slow to load, or hangs, must not keep the others from serving."""


class StartupTurns:
    def __init__(self) -> None:
        self._busy: set[str] = set()
        self._changes = Changes()
        self._cards: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def begin(self, worker: str) -> None:
        self._busy.add(worker)

    def end(self, worker: str) -> None:
        self._busy.discard(worker)
        self._changes.notify()

    @asynccontextmanager
    async def alone_on(self, device: str, worker: str) -> AsyncIterator[None]:
        """Hold a GPU for a start. vLLM counts any fall in the card's free memory as its own use."""
        if device == "cpu":
            yield
            return
        self.end(worker)
        async with self._cards[device]:
            self.begin(worker)
            yield

    async def wait_to_be_alone(self, worker: str) -> None:
        """Step aside until no other worker is verifying, loading or warming up.

        Capacity that is measured beside a busy neighbour is too low.
        """
        self.end(worker)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_S):
                await self._changes.until(lambda: not self._busy)
        self.begin(worker)
