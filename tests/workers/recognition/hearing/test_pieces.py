"""Engines that lose their place, as real ones do, in ways that the tests choose."""

import numpy as np
import pytest

from antiphon_workers.recognition.hearing import evidence
from antiphon_workers.runtime.recognition import Hypothesis
from tests.workers.recognition.calls import assert_promises_kept
from tests.workers.recognition.tones import (
    ToneEngine,
    Worker,
    apart,
    hypothesis,
    speech,
    spelt,
    timed,
)


class RunsAway(ToneEngine):
    """Never gets past the fourth of a word in a row. It gives no word times."""

    def answer(self, query):
        words = [word.text for word in timed(query.audio)]
        for index in range(len(words) - 3):
            if len(set(words[index : index + 4])) == 1:
                text = max(" ".join(words[: index + 1]), query.settled_text, key=len)
                return Hypothesis(text, "en", cut_short=True)
        return Hypothesis(" ".join(words), "en")


class OneVoice(ToneEngine):
    """Words from 100 up are another voice, which it drops if it hears both."""

    def answer(self, query):
        words = timed(query.audio)
        return hypothesis([word for word in words if len(word.text) < 4] or words)


@pytest.mark.parametrize("interim_results", [False, True])
@pytest.mark.parametrize("repeats", [4, 9, 14])
def test_all_that_follows_a_runaway_is_heard_and_the_caller_is_told(repeats, interim_results):
    said = [*range(10, 18), *[1] * repeats, *range(20, 26)]
    worker = Worker(RunsAway())
    call = worker.call(interim_results=interim_results).say(apart(said)).finish()
    assert_promises_kept(call.events)
    assert [final.text for final in call.finals] == [spelt(said)]
    [notice] = call.notices
    assert notice.startswith("The model did not stop by itself on channel 0 from 0.0 s to ")
    assert not worker.engine.live


def test_a_model_that_always_runs_away_costs_a_bounded_number_of_queries():
    class Hopeless(ToneEngine):
        def answer(self, query):
            return Hypothesis("again", "en", cut_short=True)

    worker = Worker(Hopeless())
    call = worker.call().say(speech(range(90)), 60).finish()
    assert len(call.finals) == 1 and call.notices
    assert 1 < len(worker.engine.queries) <= 31


@pytest.mark.parametrize("before", [0, 3, 12])
@pytest.mark.parametrize("after", [0, 5])
def test_speech_that_the_model_passed_over_is_heard_again(before, after):
    said = [*range(before), *range(100, 106), *range(50, 50 + after)]
    call = Worker(OneVoice()).call(word_times=True).say(apart(said), 60).finish()
    assert call.text == spelt(said) and not call.notices
    starts = [word.start_ms for word in call.finals[0].words]
    assert starts == pytest.approx([400 * index for index in range(len(said))], abs=2)


def test_word_times_that_nobody_asked_for_are_not_sent():
    [final] = Worker(OneVoice()).call().say(apart(range(3))).finish().finals
    assert final.text and not final.words


def test_an_utterance_that_was_heard_whole_is_heard_once():
    worker = Worker(OneVoice())
    assert worker.call().say(apart(range(20)), 60).finish().text == spelt(range(20))
    assert len({len(query.audio) for query in worker.engine.queries}) == 1


def test_speech_that_never_gets_words_is_reported_with_its_times():
    class Deaf(ToneEngine):
        def answer(self, query):
            return hypothesis([word for word in timed(query.audio) if len(word.text) < 4])

    audio = np.concatenate([speech(10.0), apart([*range(5), *range(100, 110)])])
    call = Worker(Deaf()).call().say(audio, 60).finish()
    assert call.text == spelt(range(5))
    assert call.notices == [
        "There seems to be speech on channel 0 from 12.1 s to 15.9 s that the model passed over."
    ]


@pytest.mark.parametrize(
    ("activity", "sure"),
    [
        ([90] * 6 + [50] * 4, True),
        ([90] * 3, False),
        ([50] * 20 + [90] * 7, False),
        ([50] * 200 + [90] * 40, True),
    ],
    ids=["a word", "a blip", "music", "speech over music"],
)
def test_the_detector_must_be_sure_of_much_of_a_sound(activity, sure):
    assert evidence.surely_speech(bytes(activity)) is sure


def test_speech_that_got_no_words_at_all_is_heard_again():
    class DeafToLongOnes(ToneEngine):
        def answer(self, query):
            words = timed(query.audio)
            return hypothesis(words) if len(words) < 8 else hypothesis([], wordless=True)

    assert Worker(DeafToLongOnes()).call().say(apart(range(10)), 60).finish().text == spelt(
        range(10)
    )
