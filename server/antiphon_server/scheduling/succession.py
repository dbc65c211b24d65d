"""What a new configuration means for each of a node's models."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from antiphon.v1.operations_pb2 import ReloadResponse
from antiphon_server.concurrency import abandonable
from antiphon_server.errors import StartError
from antiphon_server.scheduling.pool import Pool
from antiphon_server.supervision import launches
from antiphon_server.supervision.ledger import Ledger
from antiphon_server.supervision.lockfile import Lock
from antiphon_server.supervision.recipes import Recipe


@dataclass
class Succession:
    before: Mapping[str, Pool]
    pools: dict[str, Pool] = field(default_factory=dict)
    """The models afterwards."""
    successors: list[Pool] = field(default_factory=list)
    """New or changed models. The reload waits for them, and fails if one does."""
    retries: list[Pool] = field(default_factory=list)
    """Unchanged models with workers that were refused. They must not keep a token from changing."""

    @property
    def leaving(self) -> list[Pool]:
        return [pool for name, pool in self.before.items() if self.pools.get(name) is not pool]

    def to_evict(self, running: Collection[Pool], ledger: Ledger) -> list[Pool]:
        """The old pools that must stop before the new can start. Raises if that isn't enough."""
        staying = list(self.pools.values())
        check_fit(ledger, staying)
        for pool in self.successors:
            assert pool.launch
            ledger.check_devices(pool.name, pool.launch.reservation)
        # Those that still have a name afterwards are the last to go, since callers would wait.
        old = [pool for pool in running if pool not in staying]
        old.sort(key=lambda pool: (not pool.retiring, pool.name in self.pools))
        return next(old[:n] for n in range(len(old) + 1) if fit(ledger, staying + old[n:]))

    def response(self) -> ReloadResponse:
        new = [pool.name for pool in self.successors]
        return ReloadResponse(
            added=[name for name in new if name not in self.before],
            replaced=[name for name in new if name in self.before],
            removed=[name for name in self.before if name not in self.pools],
            retried=[pool.name for pool in self.retries],
        )


async def plan(
    wanted: Sequence[Recipe], before: Mapping[str, Pool], lock: Lock, on_change: Callable[[], None]
) -> Succession:
    """Fetch and verify whatever is new. No worker is started or stopped."""
    change = Succession(before)
    for recipe in wanted:
        old, new = before.get(recipe.name), Pool(recipe, on_change)
        change.pools[recipe.name] = new
        if old and old.recipe.starts_the_same_worker(recipe) and (old.refused or not old.launch):
            if old.refused:
                change.retries.append(new)
            else:  # it is still waiting for its files
                change.pools[recipe.name] = old
            continue
        try:
            new.launch = await abandonable(partial(launches.prepare, recipe, lock))
            if old and old.launch and old.launch.starts_the_same_worker(new.launch):
                change.pools[recipe.name] = old
                change.retries += [old] * any(replica.refused for replica in old.replicas)
            else:
                await abandonable(new.launch.verify)
                change.successors.append(new)
        except StartError as error:
            raise StartError(f"models.{recipe.name}: {error}") from None
    return change


def check_fit(ledger: Ledger, pools: Iterable[Pool]) -> None:
    sized = ((pool, pool.launch) for pool in pools if not pool.refused)
    ledger.check([(p.name, len(p.replicas), launch.reservation) for p, launch in sized if launch])


def fit(ledger: Ledger, pools: Iterable[Pool]) -> bool:
    try:
        check_fit(ledger, pools)
    except StartError:
        return False
    return True
