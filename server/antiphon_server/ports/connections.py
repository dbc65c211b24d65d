"""The node's connections, on all its ports: how many there may be, and which give way."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from antiphon_server.concurrency import Changes
from antiphon_server.errors import CallError, Reason
from antiphon_server.ports.idling import IDLE_AFTER_S, Idler, longest_idle
from antiphon_server.ports.intake import Holding, Intake

_FEW_STRANGERS = 8
"""While they are under one in this many connections, new strangers are taken for honest."""

_GREETING_S = 0.5
"""A flood waits in the kernel's queue, so that each connection has this long to show its token."""

_PARTING_S = 0.2
"""How long a connection that gives way has to send its streams their errors."""


class Connection:
    """One client's socket, from the moment that it is accepted."""

    def __init__(self, table: "Connections", descriptors: int) -> None:
        self.intake = table.intake
        self.descriptors = descriptors
        self.holdings: set[Holding] = set()
        """All that it has in the budget."""
        self.streams: set[Idler] = set()
        """Its calls and sessions."""
        self.abort: Callable[[], object] = lambda: None
        self.opened_at = self.used_at = time.monotonic()
        self._table = table
        self._timer = asyncio.get_running_loop().call_later(
            table.intake.limits().first_message_timeout_s, self.give_way
        )

    def requested(self) -> None:
        """A request has begun, with or without a token."""
        self._timer.cancel()
        self.used_at = time.monotonic()

    def vouch(self) -> None:
        """It has shown a token, or needs none."""
        self._table.strangers.pop(self, None)

    @contextmanager
    def carrying(self, stream: Idler) -> Iterator[None]:
        self.streams.add(stream)
        try:
            yield
        finally:
            self.streams.remove(stream)
            self.used_at = time.monotonic()

    def idle_since(self) -> float | None:
        latest = self.used_at
        for stream in self.streams:
            if (since := stream.idle_since()) is None:
                return None
            latest = max(latest, since)
        return latest

    def give_way(self) -> None:
        self._leave()
        self._table.leaving.add(self)
        for stream in list(self.streams):
            stream.give_way()
        wait_s = _PARTING_S if self.streams else 0
        self._timer = asyncio.get_running_loop().call_later(wait_s, lambda: self.abort())

    def closed(self) -> None:
        self._leave()
        self._table.leaving.discard(self)
        self._table.descriptors -= self.descriptors
        self.descriptors = 0
        self._table.changes.notify()

    def _leave(self) -> None:
        self._timer.cancel()
        self._table.strangers.pop(self, None)
        self._table.staying.discard(self)
        for holding in list(self.holdings):
            holding.close()


class Connections:
    def __init__(self, intake: Intake, most_descriptors: Callable[[], int]) -> None:
        self.intake = intake
        self.descriptors = 0
        self.staying: set[Connection] = set()
        self.leaving: set[Connection] = set()
        self.strangers: dict[Connection, None] = {}
        """Those that have made no request that was allowed, oldest first."""
        self.dismissed = 0
        self.changes = Changes()
        self._most_descriptors = most_descriptors
        intake.dismiss_idle = self._dismiss

    def __len__(self) -> int:
        return len(self.staying) + len(self.leaving)

    async def admit(self, descriptors: int, size_bytes: int) -> Connection:
        """Make room for a new connection. Raises `CallError` if all the others are at work."""
        most = self.intake.limits().max_connections
        while len(self) >= most or self.descriptors + descriptors > self._most_descriptors():
            if self.leaving:
                await self.changes.next()
            elif not (going := self._next_to_go()):
                raise _full()
            elif (wait_s := going.opened_at + _GREETING_S - time.monotonic()) > 0:
                await asyncio.sleep(wait_s)
            else:
                self._dismiss()
        connection = Connection(self, descriptors)
        self.descriptors += descriptors
        try:
            Holding(self.intake, connection.holdings).resize(size_bytes)
        except CallError:
            connection.closed()
            raise
        self.staying.add(connection)
        self.strangers[connection] = None
        return connection

    @contextmanager
    def descriptor(self) -> Iterator[None]:
        """Count one that a call uses beside its connection's, or raise `CallError`."""
        if self.descriptors >= self._most_descriptors() and not self._dismiss():
            raise _full()
        self.descriptors += 1
        try:
            yield
        finally:
            self.descriptors -= 1

    def _next_to_go(self) -> Connection | None:
        """Strangers go first, unless they are few and new, as every honest client is at first."""
        stranger = next(iter(self.strangers), None)
        suspect = stranger and (
            len(self.strangers) * _FEW_STRANGERS > len(self.staying)
            or time.monotonic() > stranger.opened_at + IDLE_AFTER_S
        )
        return stranger if suspect else longest_idle(self.staying) or stranger

    def _dismiss(self) -> bool:
        if connection := self._next_to_go():
            self.dismissed += 1
            connection.give_way()
        return connection is not None


def _full() -> CallError:
    return CallError(
        Reason.OVERLOADED,
        "the server has as many connections at work as limits.max_connections and its limit on "
        "open files allow; retry shortly, or on another node",
        retry_after_s=1.0,
    )
