from collections import Counter
from dataclasses import dataclass

import pytest

from antiphon_workers.stepping.policy import Claim, Need, by_deadline
from antiphon_workers.stepping.shares import Shares


@dataclass(frozen=True)
class Job:
    step_s: float
    background: bool = True


def run(shares, jobs, seconds):
    used = Counter()
    while used.total() < seconds:
        job = by_deadline(shares.order(dict.fromkeys(jobs, Claim(Need.BACKGROUND, 0))), 0)[0]
        shares.charge([job], job.step_s)
        used[job] += job.step_s
    return used


def test_a_newcomer_with_short_steps_gets_half_the_time_and_no_more():
    shares, long, short = Shares(), Job(0.1), Job(0.003)
    run(shares, [long], 60)
    assert run(shares, [long, short], 10)[short] == pytest.approx(5, abs=0.2)
