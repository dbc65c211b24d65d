"""One replica of a model through all its workers' lives: verify, reserve, start, watch, restart."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

import grpc

from antiphon.v1 import operations_pb2 as states
from antiphon.worker.v1.worker_pb2 import LoadResponse, WarmUpRequest, WarmUpResponse
from antiphon.worker.v1.worker_pb2_grpc import WorkerServiceStub
from antiphon_server.concurrency import abandonable, alongside
from antiphon_server.errors import Death, StartError, WorkerError
from antiphon_server.supervision import linux, trials, watchdog
from antiphon_server.supervision.capacity import Gauge
from antiphon_server.supervision.launches import Launch
from antiphon_server.supervision.ledger import HOST_RAM, Ledger
from antiphon_server.supervision.link import Link, ReplacementWanted
from antiphon_server.supervision.process import WorkerProcess, running
from antiphon_server.supervision.recipes import Recipe
from antiphon_server.supervision.restarts import Backoff
from antiphon_server.supervision.startup import StartupTurns
from antiphon_server.supervision.worker_log import WorkerLog

if TYPE_CHECKING:
    from antiphon.worker.v1.worker_pb2_grpc import WorkerServiceAsyncStub

log = logging.getLogger(__name__)

_GAUGE_PERIOD_S = 0.25
_NOISY_SHARE = 0.3

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.enable_http_proxy", 0),
    # None of these has a use on a Unix socket, and each costs time for every message.
    ("grpc.enable_channelz", 0),
    ("grpc.enable_retries", 0),
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 4 << 20),
]


@dataclass
class _Life:
    """What is known of one worker by its end."""

    began_at: float = field(default_factory=time.monotonic)
    link: Link | None = None
    served_s: float = 0.0
    stepping: set[int] = field(default_factory=set)
    has_suspects: bool = False


class Replica:
    def __init__(self, recipe: Recipe, index: int, on_change: Callable[["Replica"], None]) -> None:
        self.index = index
        self.name = f"{recipe.name}/{index}"
        self.state = states.WORKER_STATE_STARTING
        self.last_error = ""
        self.restarts = 0
        self.startup_s = 0.0
        self.capacity = recipe.config.capacity or 0
        self.description: LoadResponse | None = None
        self.process: WorkerProcess | None = None
        self.link: Link | None = None
        """Set while the replica is ready."""
        self.log = WorkerLog(self.name, recipe.config.log_file)
        self.recipe = recipe
        self._on_change = on_change

    async def run(self, launch: Launch, ledger: Ledger, turns: StartupTurns) -> None:
        """Keep a worker running, until that is cancelled or the model is refused."""
        backoff = Backoff()
        while True:
            life = _Life()
            turns.begin(self.name)
            try:
                await self._live(launch, ledger, turns, life)
            except StartError as error:
                self.refuse(error)
                return
            except ReplacementWanted as error:
                log.info("worker %s %s; replacing it", self.name, error)
                backoff = Backoff()
            except (WorkerError, OSError) as error:
                # It passed warm-up, so a death that a call may have caused is not held against it.
                if not life.has_suspects:
                    delivered = life.link is not None and life.link.delivered
                    backoff.record(served_s=life.served_s, finished_work=delivered)
                else:
                    backoff = Backoff()
                self.last_error = f"the worker {error}"
                log.error("worker %s %s; restarting in %.1f s", self.name, error, backoff.delay_s)
            finally:
                turns.end(self.name)
            self.restarts += 1
            looping = backoff.crash_looping
            self._enter(
                states.WORKER_STATE_CRASH_LOOP if looping else states.WORKER_STATE_RESTARTING
            )
            await asyncio.sleep(backoff.delay_s)

    def refuse(self, error: StartError) -> None:
        log.error("worker %s can't start: %s", self.name, error)
        self.last_error = str(error)
        self._enter(states.WORKER_STATE_FAILED)

    @property
    def refused(self) -> bool:
        return self.state == states.WORKER_STATE_FAILED

    def try_again(self) -> None:
        if self.refused:
            self._enter(states.WORKER_STATE_STARTING)

    def stop(self) -> None:
        """Its worker is gone for good, so no call may wait for it."""
        self._enter(states.WORKER_STATE_STOPPED)

    def _enter(self, state: states.WorkerState.ValueType) -> None:
        self.state = state
        self._on_change(self)

    async def _live(self, launch: Launch, ledger: Ledger, turns: StartupTurns, life: _Life) -> None:
        """Run one worker. Its reservation is released only once its whole tree is gone."""
        await abandonable(launch.verify)
        with ledger.reserve(launch.reservation):
            async with self._worker(launch) as (process, stub):
                death, work = (
                    Death.OUTSIDE,
                    self._start_and_serve(launch, process, stub, turns, life),
                )
                try:
                    await watchdog.guard(process, self.recipe, launch.reservation[HOST_RAM], work)
                except WorkerError as error:
                    death = error.death
                    raise
                finally:
                    if life.link:
                        life.has_suspects = life.link.abandon(death, life.stepping)

    @asynccontextmanager
    async def _worker(
        self, launch: Launch
    ) -> AsyncIterator[tuple[WorkerProcess, "WorkerServiceAsyncStub"]]:
        async with running(launch, self.log.write) as process:
            self.process = process
            try:
                address = f"unix:{process.socket}"
                async with grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS) as channel:
                    yield process, cast("WorkerServiceAsyncStub", WorkerServiceStub(channel))
            finally:
                self.process = None

    async def _start_and_serve(
        self,
        launch: Launch,
        process: WorkerProcess,
        stub: "WorkerServiceAsyncStub",
        turns: StartupTurns,
        life: _Life,
    ) -> None:
        async with turns.alone_on(self.recipe.device, self.name):
            await self._start(launch, process, stub, turns)
        turns.end(self.name)
        self.startup_s = time.monotonic() - life.began_at
        log.info(
            "worker %s is ready after %.1f s: pid %d, capacity %d",
            *(self.name, self.startup_s, process.pid, self.capacity),
        )
        await self._serve(process, Link(stub.Exchange()), launch.reservation[HOST_RAM], life)

    async def _start(
        self,
        launch: Launch,
        process: WorkerProcess,
        stub: "WorkerServiceAsyncStub",
        turns: StartupTurns,
    ) -> None:
        timeout_s = self.recipe.config.start_timeout_s
        measure = not self.capacity
        try:
            async with asyncio.timeout(timeout_s) as limit:
                await process.listening()
                request = launch.load_request(process.folder)
                description = await stub.Load(request, wait_for_ready=True)
                left_s = (limit.when() or 0) - asyncio.get_running_loop().time()
            if measure:
                await turns.wait_to_be_alone(self.name)
            async with asyncio.timeout(left_s):
                warmed = await self._warm_up(process, stub, measure=measure)
        except TimeoutError:
            raise watchdog.StuckError(
                f"did not start within start_timeout_s ({timeout_s:g} s)"
            ) from None
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.FAILED_PRECONDITION:
                raise StartError(error.details()) from None
            raise WorkerError(f"failed to start: {error.details()}") from None
        description.plan.digests.update(launch.digests)
        if launch.interpreter:
            description.plan.digests[str(launch.interpreter.path)] = launch.interpreter.sha256
        # What was measured first stands: a restart is often beside other work.
        first = self.description
        description.model.realtime = first.model.realtime if first else warmed.realtime
        self.description = description
        self.capacity = self.capacity or min(warmed.capacity, self.recipe.config.max_streams)

    async def _warm_up(
        self, process: WorkerProcess, stub: "WorkerServiceAsyncStub", *, measure: bool
    ) -> WarmUpResponse:
        began_at, earlier_s = time.monotonic(), linux.waited_for_a_core_s(process.pid)
        warmed = await stub.WarmUp(WarmUpRequest(measure_capacity=measure))
        share = (linux.waited_for_a_core_s(process.pid) - earlier_s) / (time.monotonic() - began_at)
        if measure and share > _NOISY_SHARE:
            log.warning(
                "worker %s waited for a core during %.0f%% of its warm-up, so its capacity of %d "
                "may be too low; it will follow real work, unless `capacity` is set",
                *(self.name, 100 * share, warmed.capacity),
            )
        return warmed

    async def _serve(
        self, process: WorkerProcess, link: Link, reserved_bytes: int, life: _Life
    ) -> None:
        ready_at = time.monotonic()
        self.link = life.link = link
        self._enter(states.WORKER_STATE_READY)
        try:
            await alongside(
                link.run(),
                watchdog.liveness(link, self.recipe),
                trials.hold(link, process, reserved_bytes),
                self._follow_capacity(link),
            )
        finally:
            life.served_s, life.stepping = time.monotonic() - ready_at, process.stepping_jobs()
            self.link = None
            self._enter(states.WORKER_STATE_RESTARTING)

    async def _follow_capacity(self, link: Link) -> None:
        assert self.description
        model = self.description.model
        gauge = Gauge(model, time.monotonic())
        while not self.recipe.config.capacity:
            await asyncio.sleep(_GAUGE_PERIOD_S)
            work = link.output, link.latest.busy_s, link.latest.interim_s
            seen = gauge.revise(self.capacity, *work, time.monotonic())
            seen = min(seen, self.recipe.config.max_streams)
            if seen != self.capacity:
                log.info("worker %s: capacity is now %d, not %d", self.name, seen, self.capacity)
                model.realtime |= seen > self.capacity
                self.capacity = seen
                self._on_change(self)
