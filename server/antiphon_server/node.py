"""A node: its models, and the memory that they share."""

import asyncio
from pathlib import Path

from antiphon.v1 import operations_pb2 as ops
from antiphon_server.concurrency import Changes, abandonable, together
from antiphon_server.config import Config, suggestion
from antiphon_server.errors import CallError, Reason, StartError
from antiphon_server.scheduling.pool import Pool
from antiphon_server.supervision import gpus, launches, linux, lockfile
from antiphon_server.supervision.ledger import HOST_RAM, Ledger, gpu_resource
from antiphon_server.supervision.recipes import recipes
from antiphon_server.supervision.startup import StartupTurns


class Node:
    def __init__(self, config: Config, config_path: Path | None) -> None:
        self.config = config
        self.stopping = False
        self.changes = Changes()
        self.pools = {r.name: Pool(r, self.changes.notify) for r in recipes(config, config_path)}
        self._lock = lockfile.read(config_path)

        capacities = {HOST_RAM: config.budget.host_ram or linux.usable_memory_bytes()}
        devices = gpus.accelerators()
        for index, device in enumerate(devices):
            capacities[device.resource] = config.budget.gpu_ram.get(index, device.total_bytes)
        for index in config.budget.gpu_ram:
            if gpu_resource(index) not in capacities:
                raise StartError(f"budget.gpu_ram names GPU {index}, but {len(devices)} were found")
        self.has_gpus = bool(devices)
        self.ledger = Ledger(capacities)

    @property
    def started(self) -> bool:
        """Every worker has had its first try."""
        replicas = (replica for pool in self.pools.values() for replica in pool.replicas)
        return all(replica.state != ops.WORKER_STATE_STARTING for replica in replicas)

    def pools_for(self, task: ops.Task.ValueType) -> list[Pool]:
        return [pool for pool in self.pools.values() if pool.task == task]

    def pool(self, name: str, task: ops.Task.ValueType) -> Pool:
        """The model that a new call asks for; with no name, the first for its task."""
        if self.stopping:
            raise CallError(Reason.DRAINING, "the server is shutting down; retry on another node")
        pools = {pool.name: pool for pool in self.pools_for(task)}
        if found := pools.get(name) if name else next(iter(pools.values()), None):
            return found
        job = ops.Task.Name(task).removeprefix("TASK_").lower()
        if not name:
            raise CallError(Reason.UNKNOWN_MODEL, f"this server has no {job} model; configure one")
        hint = suggestion(name[:100], pools)
        raise CallError(
            Reason.UNKNOWN_MODEL, f"model: there is no {job} model {name[:100]!r}; {hint}"
        )

    async def run(self) -> None:
        """Supervise every worker. Raises `StartError` if they don't fit, or if all are refused."""
        prepared = await asyncio.gather(*map(self._prepare, self.pools.values()))
        usable = [
            (p, launch) for p, launch in zip(self.pools.values(), prepared, strict=True) if launch
        ]
        self.ledger.check([(p.name, len(p.replicas), launch.reservation) for p, launch in usable])
        turns = StartupTurns()
        await together(
            *(r.run(launch, self.ledger, turns) for pool, launch in usable for r in pool.replicas)
        )
        if any(pool.description for pool in self.pools.values()):
            await asyncio.Future()  # it has served, so it stays up to say what happened
        causes = (f"models.{name}: {p.replicas[0].last_error}" for name, p in self.pools.items())
        raise StartError("no model can start.\n" + "\n".join(causes))

    async def _prepare(self, pool: Pool) -> launches.Launch | None:
        try:
            return await abandonable(lambda: launches.prepare(pool.recipe, self._lock))
        except StartError as error:
            for replica in pool.replicas:
                replica.refuse(error)
            return None
