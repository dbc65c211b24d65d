"""The node's connections, on all its ports: how many there may be, and which give way."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from antiphon_server.concurrency import Changes
from antiphon_server.errors import CallError, Reason
from antiphon_server.ports.idling import Idler, longest_idle
from antiphon_server.ports.intake import Holding, Intake

_FEW_STRANGERS = 8
"""While they are under one in this many connections, new strangers are taken for honest."""

_FIRST_BYTE_S = 0.05
_GREETING_S = 0.5
"""A flood waits in the kernel's queue, so that each connection has this long to begin, and then
this long to show its token. A client's first bytes follow its handshake with no round trip."""

_STALE_S = 3.0
"""A stranger of this age is no honest client in its handshake."""

_PARTING_S = 0.2
"""How long a connection that gives way has for its last words."""

_MOST_PARTING = 16
"""This many of those are covered by the reserve of descriptors, so that nobody waits for them."""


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
        self.say_goodbye: Callable[[], bool] = lambda: False
        """Tells the client that it is about to be closed, if its protocol can."""
        self.opened_at = self.used_at = time.monotonic()
        self._table = table
        self._request_timer: asyncio.TimerHandle | None = None
        self.expect_request()

    def expect_request(self) -> None:
        """Close it unless one begins soon."""
        if not self._request_timer:
            timeout_s = self.intake.limits().first_message_timeout_s
            self._request_timer = asyncio.get_running_loop().call_later(timeout_s, self.give_way)

    def requested(self) -> None:
        """A request has begun, with or without a token."""
        if self._request_timer:
            self._request_timer.cancel()
            self._request_timer = None
        self.used_at = time.monotonic()

    def heard(self) -> None:
        self._table.silent.pop(self, None)

    def vouch(self) -> None:
        """It has shown a token, or needs none."""
        self.heard()
        self._table.strangers.pop(self, None)

    def delivering(self, what: object, *, under_way: bool) -> None:
        """A drain waits for the output of calls that have ended."""
        (self._table.deliveries.add if under_way else self._table.deliveries.discard)(what)
        if not self._table.deliveries:
            self._table.changes.notify()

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

    def give_way(self, *, at_once: bool = False) -> None:
        if self not in self._table.staying:
            return
        self._leave()
        for stream in list(self.streams):
            stream.give_way()
        if (self.say_goodbye() or self.streams) and not at_once:
            self._table.leaving.add(self)
            asyncio.get_running_loop().call_later(_PARTING_S, self.abort)
        else:
            self.abort()
            self.closed()

    def closed(self) -> None:
        self._leave()
        self._table.leaving.discard(self)
        self._table.changes.notify()

    def _leave(self) -> None:
        self.requested()
        self._table.descriptors -= self.descriptors
        self.descriptors = 0
        self.heard()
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
        self.silent: dict[Connection, None] = {}
        """The strangers that have sent nothing at all."""
        self.deliveries: set[object] = set()
        self.dismissed = 0
        self.changes = Changes()
        self._most_descriptors = most_descriptors
        intake.dismiss_idle = self._dismiss

    def __len__(self) -> int:
        return len(self.staying)

    async def admit(self, descriptors: int, size_bytes: int) -> Connection:
        """Make room for a new connection. Raises `CallError` if all the others are at work."""
        most = self.intake.limits().max_connections
        while len(self) >= most or self.descriptors + descriptors > self._most_descriptors():
            if len(self.leaving) >= _MOST_PARTING:
                await self.changes.next()
            elif not (going := self._next_to_go()):
                raise _full()
            elif time.monotonic() - going.opened_at < (
                _FIRST_BYTE_S if going in self.silent else _GREETING_S
            ):
                await asyncio.sleep(_FIRST_BYTE_S / 2)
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
        self.strangers[connection] = self.silent[connection] = None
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
        oldest = next(iter(self.strangers), None)
        if oldest and time.monotonic() > oldest.opened_at + _STALE_S:
            return oldest
        stranger = next(iter(self.silent), oldest)
        if len(self.strangers) * _FEW_STRANGERS > len(self.staying):
            return stranger
        return longest_idle(self.staying) or stranger

    def _dismiss(self) -> bool:
        if connection := self._next_to_go():
            self.dismissed += 1
            connection.give_way(at_once=connection in self.strangers)
        return connection is not None


def _full() -> CallError:
    return CallError(
        Reason.OVERLOADED,
        "the server has as many connections at work as limits.max_connections and its limit on "
        "open files allow; retry shortly, or on another node",
        retry_after_s=1.0,
    )
