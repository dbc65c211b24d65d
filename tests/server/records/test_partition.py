import itertools
import random

import pytest

from antiphon_server.records.stages import Span, Stage, StagePartition, partition


def test_an_instant_goes_to_the_stage_nearest_the_client():
    spans = [Span(Stage.INPUT_WAIT, -5, 8), Span(Stage.DECODE, 1, 5), Span(Stage.PACK, 2, 3)]
    assert list(partition(spans, 0, 10)) == [
        (Stage.INPUT_WAIT, 0, 1),
        (Stage.DECODE, 1, 2),
        (Stage.PACK, 2, 3),
        (Stage.DECODE, 3, 5),
        (Stage.INPUT_WAIT, 5, 8),
        (Stage.OTHER, 8, 10),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_spans_give_an_exact_cover_that_agrees_with_each_instant(seed):
    rng = random.Random(seed)
    stages = list(Stage)
    starts = [rng.randrange(-5, 60) for _ in range(30)]
    spans = [Span(rng.choice(stages), start, start + rng.randrange(8)) for start in starts]
    cover = list(partition(spans, 0, 50))
    assert (cover[0].started_at, cover[-1].ended_at) == (0, 50)
    assert all(one.ended_at == other.started_at for one, other in itertools.pairwise(cover))
    for stage, start, end in cover:
        for instant in range(start, end):
            present = [s.stage for s in spans if s.started_at <= instant < s.ended_at]
            assert stage == min([*present, Stage.OTHER], key=stages.index)


def test_an_hour_of_spans_is_summed_in_bounded_memory():
    timeline = StagePartition(0)
    timeline.open["input"] = (Stage.INPUT_WAIT, 0)
    for tick in range(36_000):
        timeline.add(Span(Stage.DECODE, tick / 10, tick / 10 + 0.025))
    assert len(timeline._spans) < 1500
    totals = {timing.name: timing.total_ms for timing in timeline.stages(3600)}
    assert totals == pytest.approx({"input_wait": 2_700_000, "decode": 900_000})
