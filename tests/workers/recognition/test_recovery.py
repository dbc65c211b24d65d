"""A worker dies, and another carries on from the last checkpoint that the coordinator received."""

import numpy as np
import pytest

from tests.workers.recognition.calls import (
    assert_promises_kept,
    checkpoint_after,
    listen,
    results_of,
    settle,
)
from tests.workers.recognition.tones import Worker, speech

pytestmark = pytest.mark.slow

LEFT = speech(0.7, range(8), 0.4, 8, 1.0, range(9, 12), 0.8, range(12, 30), 1.3)
RIGHT = speech(range(50, 56), 2.0, range(56, 62), 3.1, range(62, 65), 3.6)
AUDIO = np.stack([LEFT, RIGHT], axis=1)
# In mid-word, twice at one place, in a pause, in silence, and at the end.
SETTLES = [
    (30_001, "a"),
    (30_001, "b"),
    (56_000, "c"),
    (100_000, "d"),
    (len(AUDIO), "end"),
]
MESSAGE = 3000


def play(worker, received, steps_each):
    """Do as the coordinator does, after the events in `received`; return the new events."""
    checkpoint = checkpoint_after(received)
    call = worker.call(checkpoint=checkpoint, interim_results=True, separate_channels=True)
    position = checkpoint.settled_samples if checkpoint else 0
    for place, name in SETTLES[len(results_of(received, "finalized")) :]:
        assert position <= place
        for start in range(position, place, MESSAGE):
            call.send(listen(AUDIO[start : min(start + MESSAGE, place)]))
            call.work(steps_each)
        call.send(settle(name))
        position = place
    call.work()
    return call.events


def outcome(events):
    finals = [transcript for transcript in results_of(events, "transcript") if transcript.is_final]
    return (
        results_of(events, "speech_started"),
        sorted(finals, key=lambda final: final.utterance),
        [finalized.id for finalized in results_of(events, "finalized")],
    )


@pytest.mark.parametrize("steps_before", [0, 1, 100], ids=["stuck", "lagging", "keeping up"])
def test_a_death_after_any_event_changes_nothing(steps_before):
    worker = Worker(max_utterance_seconds=4.0)
    undisturbed = play(worker, [], steps_before)
    assert len(outcome(undisturbed)[1]) >= 8
    for cut in range(len(undisturbed) + 1):
        for steps_after in 1, 100:
            events = undisturbed[:cut] + play(worker, undisturbed[:cut], steps_after)
            assert_promises_kept(events)
            assert outcome(events) == outcome(undisturbed), f"died after event {cut}"


def test_workers_that_keep_dying_during_replay_still_finish_the_call():
    worker = Worker(max_utterance_seconds=4.0)
    events = []
    while len(results_of(events, "finalized")) < len(SETTLES):
        assert len(events) < 1000
        events += play(worker, events, 1)[:4]
    assert_promises_kept(events)
    assert outcome(events) == outcome(play(worker, [], 100))


def test_the_next_worker_is_given_the_stable_text_and_its_language():
    first, second = Worker(), Worker()
    audio = speech(range(12))
    before = first.call(interim_results=True).say(audio)
    stable_text = before.interims[-1].stable_text
    second.call(checkpoint=before.events[-1].heard.checkpoint).say(audio).finish()
    assert stable_text
    assert second.engine.queries[0].settled_text == stable_text
    assert second.engine.requests[0].language == "en"
