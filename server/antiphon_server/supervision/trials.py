"""Finding the call that makes a worker outgrow its memory, by giving each suspect the whole worker.

A crash names the jobs in its step. Memory names nobody: it is noticed later, and may be held by a
job that is not being stepped.
"""

import asyncio
import time
from typing import NoReturn

from antiphon_server.supervision.link import Job, Link
from antiphon_server.supervision.process import WorkerProcess

_LOOK_S = 0.25
_QUIET_LOOKS = 2
_GROWTH_BYTES = 1 << 20
_LONGEST_GROWTH_S = 10.0
"""A suspect that has advanced is watched this much longer, at most, while memory still grows."""


async def hold(link: Link, process: WorkerProcess, reserved_bytes: int) -> NoReturn:
    while True:
        await link.accusations.until(lambda: link.accused)
        await asyncio.sleep(0.05)  # the suspects of one death arrive together
        while link.accused:
            # One that has lost a trial goes first, on a worker that nobody else has used.
            job = max(link.accused, key=link.accused.__getitem__)
            del link.accused[job]
            if job.number in link.jobs:
                link.try_alone(job)
                await _watch(job, link, process, reserved_bytes)
                job.acquitted = job.advanced
        link.try_alone(None)


async def _watch(job: Job, link: Link, process: WorkerProcess, reserved_bytes: int) -> None:
    """Return once the job is past where it was, or has nothing to do, and memory is steady."""
    quiet, used, steps = 0, await process.resident_bytes(), link.latest.steps
    patient_until = float("inf")
    while quiet < _QUIET_LOOKS:
        await asyncio.sleep(_LOOK_S)
        before, used = used, await process.resident_bytes()
        idle = link.latest.steps == steps and not link.latest.step_started_at
        steps, now = link.latest.steps, time.monotonic()
        if job.advanced:
            patient_until = min(patient_until, now + _LONGEST_GROWTH_S)
        steady = used < before + _GROWTH_BYTES or now > patient_until
        # Past the reservation, it is for the watchdog to end the trial.
        quiet = quiet + 1 if (job.advanced or idle) and steady and used <= reserved_bytes else 0
