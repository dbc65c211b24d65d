"""Semantic turn detection, and settings that change during a call."""

import numpy as np
import pytest

from antiphon.v1.common_pb2 import PRIORITY_BATCH, PRIORITY_REALTIME
from antiphon.v1.recognition_pb2 import (
    END_REASON_FINALIZE,
    END_REASON_SILENCE,
    TURN_DETECTION_SEMANTIC,
    RecognitionConfig,
)
from antiphon_workers.recognition.detection.endpointing import WINDOW
from antiphon_workers.recognition.detection.pitch import has_pitch
from antiphon_workers.recognition.turns import is_finished
from antiphon_workers.runtime.recognition import Hypothesis
from tests.workers.recognition.calls import (
    RATE,
    assert_promises_kept,
    checkpoint_after,
    listen,
    results_of,
    settle,
    silence,
)
from tests.workers.recognition.tones import ToneEngine, Worker, speech, spelt

SEMANTIC = {"turn_detection": TURN_DETECTION_SEMANTIC}


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Yes.",
        "Change my flight to Boston.",
        "Where are you from?",
        'He said "stop!"',
        "A table for two.",
        "I was born in 1984.",
        "It costs $4.50.",
        "42.",
        "好的。",
    ],
)
def test_finished_words(text):
    assert is_finished(Hypothesis(text, "en"))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Change my flight to", "en"),
        ("Change my flight to.", "en"),
        ("Change my flight to.", ""),
        ("Can you change the?", "en"),
        ("I was thinking...", "en"),
        ("Well,", "en"),
        ("I think it’s.", "en"),
        ("Call me on 415-555.", "en"),
        ("It is four, one, five.", "en"),
        ("My account number is 4.", "en"),
        ("My pin is 2024.", "en"),
        ("Four.", "en"),
        ("Ich fahre morgen zum.", "de"),
    ],
)
def test_unfinished_words(text, language):
    assert not is_finished(Hypothesis(text, language))


def test_an_ending_that_the_model_doubts_waits_unless_it_is_a_short_answer():
    assert not is_finished(Hypothesis("Change my flight.", "en", ending_in_doubt=True))
    assert is_finished(Hypothesis("Yes, please.", "en", ending_in_doubt=True))


class SentenceEngine(ToneEngine):
    """Word 9 ends a sentence, unless stable text has led the model astray."""

    def answer(self, query):
        text = super().answer(query).text
        return Hypothesis(text + "." * (text.endswith("9") and not query.settled_text), "en")


def turns(call):
    return [(final.text.rstrip("."), final.end_reason) for final in call.finals]


def test_finished_words_end_a_turn_soon_and_others_wait():
    call = Worker(SentenceEngine()).call(**SEMANTIC).say(speech(1, 2, 1.5, 9, 0.3))
    assert not call.finals
    assert turns(call.say(silence(0.1))) == [("w1 w2 w9", END_REASON_SILENCE)]
    assert len(call.say(speech(3, 1.9)).finals) == 1
    assert len(call.say(silence(0.2)).finals) == 2


def test_the_final_is_the_one_that_was_judged():
    worker = Worker(SentenceEngine())
    assert worker.call(**SEMANTIC).say(speech(1, 9, 1.0)).text == "w1 w9."
    assert len(worker.engine.queries) == 1


LEFT = speech(0.5, range(1, 10), 0.5, range(10, 13), 1.2, range(13, 20), 0.33, 20, 2.4, 29, 0.6)
RIGHT = speech(range(50, 60), 0.6, range(60, 64), 0.9, range(64, 70), 0.7, range(70, 72), 2.0)
BOTH = np.stack([LEFT, np.pad(RIGHT, (0, len(LEFT) - len(RIGHT)))], axis=1)


def edges(events):
    finals = [final for final in results_of(events, "transcript") if final.is_final]
    return sorted((f.utterance, f.channel, f.start_ms, f.end_ms, f.end_reason) for f in finals)


@pytest.mark.parametrize("priority", [PRIORITY_REALTIME, PRIORITY_BATCH])
@pytest.mark.parametrize("seconds_each", [0.013, 0.1, 60])
@pytest.mark.parametrize("steps_each", [0, 1, 100])
def test_turns_depend_on_the_audio_and_not_on_load(priority, seconds_each, steps_each):
    def heard(seconds_each, steps_each, **config):
        call = Worker(SentenceEngine()).call(separate_channels=True, **SEMANTIC, **config)
        return call.say(BOTH, seconds_each, steps_each).finish().events

    events = heard(seconds_each, steps_each, priority=priority, interim_results=True)
    assert_promises_kept(events)
    assert len(edges(events)) == 6
    assert edges(events) == edges(heard(0.02, 100))


def test_finalize_during_the_wait_for_a_verdict_ends_the_same_way_on_any_machine():
    for tail_s, reason in (0.3, END_REASON_FINALIZE), (0.37, END_REASON_SILENCE):
        for steps_each in 0, 100:
            call = Worker(SentenceEngine()).call(**SEMANTIC).say(speech(9, tail_s), 1, steps_each)
            assert turns(call.finish()) == [("w9", reason)]


def test_a_judged_text_that_contradicts_stable_text_is_not_the_final():
    class Wavering(SentenceEngine):
        def answer(self, query):
            text = super().answer(query).text
            return Hypothesis(text.replace("w1 ", "") if text.endswith(".") else text, "en")

    call = Worker(Wavering()).call(interim_results=True, **SEMANTIC)
    assert call.say(speech(range(1, 10), 0.5)).text == spelt(range(1, 10))
    assert_promises_kept(call.events)


def test_a_death_after_any_event_changes_no_turn():
    def play(received):
        checkpoint = checkpoint_after(received)
        config = {"interim_results": True, "separate_channels": True, **SEMANTIC}
        call = Worker(SentenceEngine()).call(checkpoint=checkpoint, **config)
        call.say(BOTH[checkpoint.settled_samples if checkpoint else 0 :], 0.3, 1)
        return received + call.finish().events

    undisturbed = play([])
    for cut in range(len(undisturbed)):
        assert edges(play(undisturbed[:cut])) == edges(undisturbed), f"died after event {cut}"


def updated(audio, **config):
    command = listen(audio)
    command.listen.config.CopyFrom(RecognitionConfig(**config))
    return command


def test_a_change_applies_from_its_place_even_if_earlier_audio_is_not_yet_scanned():
    worker = Worker(SentenceEngine())
    call = worker.call(hotwords=["old"])
    call.job.receive(listen(speech(9, 0.5, 1, 1.0)))
    call.job.receive(updated(speech(2, 1.0, 9, 0.5, 3, 0.1), hotwords=["new"], **SEMANTIC))
    call.send(settle())
    call.work()
    assert [text for text, _ in turns(call)] == ["w9 w1", "w2 w9", "w3"]
    assert [request.hotwords for request in worker.engine.requests] == [("old",), *[("new",)] * 2]


def test_an_utterance_that_goes_on_gets_the_new_hotwords():
    worker = Worker()
    call = worker.call(interim_results=True).say(speech(range(6)))
    call.send(updated(speech(6, 7), hotwords=["new"]))
    assert call.finish().text == spelt(range(8))
    assert [request.hotwords for request in worker.engine.requests] == [(), ("new",)]
    assert not worker.engine.live


def test_a_voice_has_a_pitch_and_noise_has_none():
    time = np.arange(WINDOW) / RATE
    noise = np.random.default_rng(0).normal(0, 0.1, WINDOW)
    for hertz in 80, 150, 400:
        assert has_pitch((time * hertz) % 1 + noise / 2)
    assert not has_pitch(noise)
    assert not has_pitch(silence(WINDOW / RATE))
