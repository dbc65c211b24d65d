"""Who gets in, and on which replica. Pure: the caller passes the time in.

A call holds a slot only while it has work. Admission is a promise of room, and a call that was
admitted is never refused later: when it wakes it waits for a slot ahead of all new calls.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from enum import Enum, auto

QUEUE_WAIT_S = 0.5
"""The longest that a new realtime call waits before it is refused."""

EXPECTATION_S = 0.1
"""Room is kept this long for an admitted stream's first input, which is a round trip away."""

TURN_S = 2.0
"""What keeps anybody from starving. After this wait a batch call takes the next free slot ahead of
new realtime calls, and a waking stream takes the slot of whoever has worked longest. Either then
keeps it for at least as long."""


class Standing(Enum):
    QUEUED = auto()
    EXPECTED = auto()
    IDLE = auto()
    WAKING = auto()
    WORKING = auto()
    REFUSED = auto()


@dataclass(eq=False)
class Ticket:
    batch: bool
    eager: bool = False
    """It has work from the start, so admission gives it its slots."""
    slots: int = 1
    standing: Standing = Standing.QUEUED
    since: float = 0.0
    replica: int | None = None
    """Where it works. Unless it is working, the one replica that it can work on, if any."""
    protected: bool = False
    """A batch call in its turn, which a new realtime call can't take the slot from."""

    @property
    def yields(self) -> bool:
        return self.batch and not self.protected and self.slots == 1


class Admission:
    """Tell it what happened, then call `decide`."""

    def __init__(self, replicas: int, queue: int) -> None:
        self.capacities = [0] * replicas
        self._queue = queue
        # Each is in order of entry. Idle tickets are never looked at, so they cost nothing.
        self._tickets: dict[Standing, dict[Ticket, None]] = {s: {} for s in Standing}
        self._changed: list[Ticket] = []

    def arrive(self, ticket: Ticket, now: float) -> None:
        self._move(ticket, Standing.QUEUED, now)

    def wake(self, ticket: Ticket, now: float, replica: int | None = None) -> None:
        """Ask for a slot, on `replica` if the call has state there."""
        if ticket.standing is not Standing.WORKING:
            ticket.replica = replica
            if ticket.standing is not Standing.WAKING:
                self._move(ticket, Standing.WAKING, now)

    def rest(self, ticket: Ticket, now: float) -> None:
        if ticket.standing in (Standing.WORKING, Standing.WAKING):
            self._move(ticket, Standing.IDLE, now)

    def leave(self, ticket: Ticket) -> None:
        del self._tickets[ticket.standing][ticket]

    def resize(self, replica: int, capacity: int, now: float) -> None:
        """A replica became ready or, with no capacity, was lost with all the state on it."""
        self.capacities[replica] = capacity
        if not capacity:
            for ticket in self._of(Standing.WORKING) + self._of(Standing.WAKING):
                if ticket.replica == replica:
                    ticket.replica = None
                    self._move(ticket, Standing.WAKING, now)

    def active(self, replica: int) -> int:
        return _slots(t for t in self._tickets[Standing.WORKING] if t.replica == replica)

    def waiting(self) -> list[Ticket]:
        return self._of(Standing.WAKING) + self._of(Standing.QUEUED)

    def decide(self, now: float) -> list[Ticket]:
        """Hand out what is free, and return the tickets whose standing has changed."""
        for ticket in self._of(Standing.EXPECTED):
            if now >= ticket.since + EXPECTATION_S:
                self._move(ticket, Standing.IDLE, now)
        for ticket in self._tickets[Standing.WORKING]:
            ticket.protected &= now < ticket.since + TURN_S
        for ticket in self._of(Standing.WAKING):
            if not ticket.batch:
                self._place(ticket, now)
        self._serve_patient_batch(now)
        self._admit_realtime(now)
        self._admit_batch(now)
        changed, self._changed = self._changed, []
        return changed

    def next_decision_at(self, now: float) -> float | None:
        """When time alone will next change something."""
        times = [t.since + EXPECTATION_S for t in self._tickets[Standing.EXPECTED]]
        times += [t.since + QUEUE_WAIT_S for t in self._tickets[Standing.QUEUED] if not t.batch]
        if waiting := self.waiting():
            times += [t.since + TURN_S for t in waiting + self._of(Standing.WORKING)]
        return min((at for at in times if at > now), default=None)

    def _serve_patient_batch(self, now: float) -> None:
        """Keep one batch call at work however many realtime calls arrive."""
        if any(ticket.protected for ticket in self._tickets[Standing.WORKING]):
            return
        if self._room(taking_from_batch=False) <= 0:
            return
        for ticket in sorted((t for t in self.waiting() if t.batch), key=lambda t: t.since):
            if now < ticket.since + TURN_S:
                return
            if ticket.standing is Standing.QUEUED and not ticket.eager:
                self._move(ticket, Standing.IDLE, now)  # it asks for its slot once it has input
            elif self._place(ticket, now):
                ticket.protected = True
                return

    def _admit_realtime(self, now: float) -> None:
        queued = [ticket for ticket in self._tickets[Standing.QUEUED] if not ticket.batch]
        while queued and self._room(taking_from_batch=True) > 0:
            self._admit(queued.pop(0), now)
        # Room that is only kept for streams which may prove idle is no reason to refuse anybody.
        overloaded = self._firm_slots() >= len(self._tickets[Standing.EXPECTED])
        for position, ticket in enumerate(queued):
            waited_enough = now >= ticket.since + QUEUE_WAIT_S
            if overloaded and (waited_enough or position >= self._queue):
                self._move(ticket, Standing.REFUSED, now)
            elif waited_enough:
                self._admit(ticket, now)

    def _admit_batch(self, now: float) -> None:
        for ticket in self.waiting():
            if not ticket.batch:
                continue
            if self._room(taking_from_batch=False) < ticket.slots:
                return  # nobody overtakes a call that needs several slots
            if ticket.standing is Standing.QUEUED and not ticket.eager:
                self._move(ticket, Standing.EXPECTED, now)
            else:
                self._place(ticket, now)

    def _admit(self, ticket: Ticket, now: float) -> None:
        if not ticket.eager:
            self._move(ticket, Standing.EXPECTED, now)
        elif not self._place(ticket, now):
            self._move(ticket, Standing.WAKING, now)

    def _place(self, ticket: Ticket, now: float) -> bool:
        """Put a ticket to work on the least loaded replica that has room for it."""
        allowed = range(len(self.capacities)) if ticket.replica is None else [ticket.replica]
        free = [r for r in allowed if self.active(r) + ticket.slots <= self.capacities[r]]
        if free:
            ticket.replica = min(free, key=lambda r: self.active(r) / self.capacities[r])
        elif ticket.batch or not (displaced := self._displaced_by(ticket, allowed, now)):
            return False
        else:
            self._move(displaced, Standing.WAKING, now)
            ticket.replica = displaced.replica
        self._move(ticket, Standing.WORKING, now)
        return True

    def _displaced_by(self, ticket: Ticket, replicas: Container[int], now: float) -> Ticket | None:
        """The newest batch call or, for one that has waited a turn, whoever has worked longest."""
        working = [t for t in self._tickets[Standing.WORKING] if t.replica in replicas]
        candidates = [t for t in reversed(working) if t.yields]
        if now >= ticket.since + TURN_S:
            candidates += [t for t in working if now >= t.since + TURN_S]
        return next(iter(candidates), None)

    def _room(self, *, taking_from_batch: bool) -> int:
        held = self._firm_slots() if taking_from_batch else _slots(self._tickets[Standing.WORKING])
        expected = self._tickets[Standing.EXPECTED]
        promised = _slots(t for t in expected if not (taking_from_batch and t.batch))
        return sum(self.capacities) - held - promised

    def _firm_slots(self) -> int:
        return _slots(t for t in self._tickets[Standing.WORKING] if not t.yields)

    def _of(self, standing: Standing) -> list[Ticket]:
        return list(self._tickets[standing])

    def _move(self, ticket: Ticket, standing: Standing, now: float) -> None:
        self._tickets[ticket.standing].pop(ticket, None)
        self._tickets[standing][ticket] = None
        ticket.standing, ticket.since, ticket.protected = standing, now, False
        self._changed.append(ticket)


def _slots(tickets: Iterable[Ticket]) -> int:
    return sum(ticket.slots for ticket in tickets)
