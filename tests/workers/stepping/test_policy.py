import random

import pytest

from antiphon_workers.stepping.policy import PATIENCE_S, Claim, Need, by_arrival, by_deadline

NOW = 100.0
STARVATION_S = PATIENCE_S[Need.BACKGROUND]


def test_whoever_would_notice_soonest_goes_first():
    claims = {
        "far ahead": Claim(Need.DEADLINE, NOW, NOW + 20),
        "batch": Claim(Need.BACKGROUND, NOW),
        "ahead": Claim(Need.DEADLINE, NOW, NOW + 2),
        "old interim": Claim(Need.INTERIM, NOW - 50),
        "new": Claim(Need.FIRST_AUDIO, NOW),
        "nearly dry": Claim(Need.DEADLINE, NOW, NOW + 0.1),
        "final": Claim(Need.DEADLINE, NOW, NOW - 0.2),
    }
    assert by_deadline(claims, NOW) == list(claims)[::-1]
    assert by_arrival(claims, NOW) == list(claims)


def play(order, streams, rng):
    """Listeners that arrive together at an engine of 10 times real time; returns the worst gap."""
    now, worst_gap_s, worst_batch_wait_s = 1.0, 0.0, 0.0
    left_s = {stream: rng.uniform(5, 30) for stream in range(streams)}
    claims = {stream: Claim(Need.FIRST_AUDIO, now, stream) for stream in left_s}
    claims["batch"] = Claim(Need.BACKGROUND, now)
    while left_s:
        chosen, chunk_s = order(claims, now, 0.045)[0], rng.uniform(0.3, 0.6)
        claim, now = claims[chosen], now + chunk_s / 10
        worst_batch_wait_s = max(worst_batch_wait_s, now - claims["batch"].waiting_since)
        if chosen == "batch":
            claims[chosen] = Claim(Need.BACKGROUND, now)
            continue
        if claim.need is Need.DEADLINE:
            worst_gap_s = max(worst_gap_s, now - claim.due_at)
        playing_until = max(claim.due_at if claim.need is Need.DEADLINE else 0, now) + chunk_s
        claims[chosen] = Claim(Need.DEADLINE, now, playing_until)
        left_s[chosen] -= chunk_s
        if left_s[chosen] <= 0:
            del left_s[chosen], claims[chosen]
    return worst_gap_s, worst_batch_wait_s


@pytest.mark.parametrize("seed", range(30))
def test_within_capacity_nobody_runs_dry_and_batch_work_is_not_starved(seed):
    gap_s, batch_wait_s = play(by_deadline, 8, random.Random(seed))
    assert gap_s == 0
    assert batch_wait_s < STARVATION_S + 0.2


def test_overload_causes_gaps_but_still_starves_nobody():
    gap_s, batch_wait_s = play(by_deadline, 30, random.Random(0))
    assert gap_s > 0
    assert batch_wait_s < 2 * STARVATION_S
