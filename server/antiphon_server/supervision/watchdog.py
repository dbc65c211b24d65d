"""The ways that a worker is found to be unfit: dead, frozen, stuck or too large."""

import asyncio
from collections.abc import Coroutine
from typing import Any, NoReturn

from antiphon_server.concurrency import alongside
from antiphon_server.errors import Death, WorkerError
from antiphon_server.supervision.ledger import readable
from antiphon_server.supervision.link import Link, ReplacementWanted, SocketClosedError
from antiphon_server.supervision.process import WorkerProcess
from antiphon_server.supervision.recipes import Recipe

_LIVENESS_PERIOD_S = 0.25
_PROCESS_PERIOD_S = 1.0
_LAST_WORDS_S = 0.3
"""Time for a worker to write its stacks or its traceback before it is killed."""
_EXIT_S = 5.0


class StuckError(WorkerError):
    """The worker is alive, so its stacks can say what it is doing."""


async def guard(
    process: WorkerProcess, recipe: Recipe, reserved_bytes: int, life: Coroutine[Any, Any, None]
) -> None:
    """Run `life` while the process lives and fits. A worker that is stuck dumps its stacks."""
    watches = _exit(process), _stopped(process, recipe), _memory(process, reserved_bytes)
    try:
        await alongside(life, *watches)
    except ReplacementWanted:
        raise
    except StuckError as error:
        if error.death is Death.OWN and process.is_stopped():
            error.death = Death.OUTSIDE
        await process.dump_stacks()
        await asyncio.wait([process.ending], timeout=_LAST_WORDS_S)
        raise
    except WorkerError as error:
        dying = isinstance(error, SocketClosedError)
        await asyncio.wait([process.ending], timeout=_EXIT_S if dying else _LAST_WORDS_S)
        if process.ending.done():  # the cause of whatever was noticed first
            raise process.ending.result() from None
        raise


async def liveness(link: Link, recipe: Recipe) -> NoReturn:
    silent_s = 0.0
    while True:
        heard_at = link.heard_at
        await asyncio.sleep(_LIVENESS_PERIOD_S)
        # Counted in periods, so that a pause of the coordinator's own is not held against it.
        silent_s = silent_s + _LIVENESS_PERIOD_S if link.heard_at == heard_at else 0.0
        if silent_s > recipe.config.liveness_timeout_s:
            raise StuckError(f"was silent for {silent_s:g} s, past liveness_timeout_s")
        step_started_at = link.latest.step_started_at
        if step_started_at and link.heard_at - step_started_at > recipe.step_timeout_s:
            raise StuckError(
                f"was stuck in a step for step_timeout_s ({recipe.step_timeout_s:g} s)"
            )


async def _exit(process: WorkerProcess) -> NoReturn:
    raise await asyncio.shield(process.ending)


async def _stopped(process: WorkerProcess, recipe: Recipe) -> NoReturn:
    """A worker sends nothing while it starts, so silence can't tell that it was stopped then."""
    stopped_s = 0.0
    while stopped_s <= recipe.config.liveness_timeout_s:
        await asyncio.sleep(_PROCESS_PERIOD_S)
        stopped_s = stopped_s + _PROCESS_PERIOD_S if process.is_stopped() else 0.0
    raise StuckError(f"was stopped for {stopped_s:g} s, past liveness_timeout_s")


async def _memory(process: WorkerProcess, reserved_bytes: int) -> NoReturn:
    while True:
        await asyncio.sleep(_PROCESS_PERIOD_S)
        if (used := await process.resident_bytes()) > reserved_bytes:
            raise StuckError(
                f"grew to {readable(used)}, past its reservation of {readable(reserved_bytes)} "
                "(the model's `host_ram`)",
                Death.MEMORY,
            )
