"""Jobs that start together and join at set steps, as `ProfileBatch` asks."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from antiphon_workers.stepping.jobs import Job
from antiphon_workers.stepping.policy import Claim


@dataclass
class _Cohort:
    arrived: set[int] = field(default_factory=set)
    present: set[int] = field(default_factory=set)
    position: int = 0
    """What `ready_step` is compared with. It skips ahead when nobody else is left to step."""
    steps: int = 0


class Cohorts:
    def __init__(self) -> None:
        self._cohorts: defaultdict[int, _Cohort] = defaultdict(_Cohort)

    def admit(self, claims: dict[Job, Claim]) -> dict[Job, Claim]:
        """Leave out the claims of members whose turn has not come."""
        early: set[Job] = set()
        for number, members in _by_cohort(claims).items():
            cohort, rules = self._cohorts[number], members[0].opening.cohort
            cohort.arrived.update(job.number for job in members)
            cohort.present.update(job.number for job in members)
            early.update(members)
            if len(cohort.arrived) >= rules.size:
                members.sort(key=_ready_step)
                cohort.position = max(cohort.position, _ready_step(members[0]))
                early -= {j for j in members[: rules.width] if _ready_step(j) <= cohort.position}
        return {job: claim for job, claim in claims.items() if job not in early}

    def count_step(self, batch: Iterable[Job]) -> None:
        for number, members in _by_cohort(batch).items():
            cohort = self._cohorts[number]
            cohort.position += 1
            cohort.steps += 1
            for job in members:
                job.trace.peak("last_batch_step", cohort.steps)

    def leave(self, job: Job) -> None:
        if cohort := self._cohorts.get(job.opening.cohort.id):
            cohort.present.discard(job.number)
            if not cohort.present:
                del self._cohorts[job.opening.cohort.id]


def _by_cohort(jobs: Iterable[Job]) -> dict[int, list[Job]]:
    members = defaultdict(list)
    for job in jobs:
        if job.opening.HasField("cohort"):
            members[job.opening.cohort.id].append(job)
    return members


def _ready_step(job: Job) -> int:
    return job.opening.cohort.ready_step
