"""Equal shares of a worker's time for its batch jobs, however long their steps are. Pure."""

from collections.abc import Iterable
from dataclasses import replace

from antiphon_workers.stepping.jobs import Job
from antiphon_workers.stepping.policy import Claim, Need


class Shares:
    """Whoever has had the least time goes next. A job saves none up while it has no work."""

    def __init__(self) -> None:
        self._used_s: dict[Job, float] = {}
        self._floor_s = 0.0

    def order(self, claims: dict[Job, Claim]) -> dict[Job, Claim]:
        return {
            job: replace(claim, due_at=self._used(job)) if claim.need is Need.BACKGROUND else claim
            for job, claim in claims.items()
        }

    def charge(self, batch: Iterable[Job], seconds: float) -> None:
        used = {job: self._used(job) for job in batch if job.background}
        self._floor_s = min(used.values(), default=self._floor_s)
        self._used_s |= {job: before + seconds for job, before in used.items()}

    def leave(self, job: Job) -> None:
        self._used_s.pop(job, None)

    def _used(self, job: Job) -> float:
        return max(self._used_s.get(job, 0.0), self._floor_s)
