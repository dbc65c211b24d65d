"""Counting dictated digits, on made-up vowels: each digit has a pair of tones of its own."""

import numpy as np
import pytest

from antiphon_workers.recognition.hearing import digits
from antiphon_workers.recognition.hearing.asking import Sound
from antiphon_workers.recognition.hearing.outcome import Doubt, Outcome
from antiphon_workers.recognition.stable_text import StableText
from antiphon_workers.runtime.recognition import Hypothesis, TimedWord
from tests.workers.recognition.calls import RATE, silence


def dictation(said):
    time = np.arange(RATE // 4) / RATE

    def vowel(digit):
        tones = (
            np.sin(2 * np.pi * hertz * time) for hertz in (350 + 90 * digit, 2300 - 130 * digit)
        )
        return (0.2 * sum(tones) * np.hanning(len(time))).astype(np.float32)

    parts = [silence(0.3) if each == " " else vowel(int(each)) for each in f" {said} "]
    return Sound(np.concatenate(parts), b"", sure=True)


def counted(said, text, language="en", words=()):
    outcome = digits.counted(dictation(said), Outcome(Hypothesis(text, "", words)), language)
    return outcome.hypothesis.text, [doubt for doubt, *_ in outcome.doubts] == [Doubt.DIGITS]


@pytest.mark.parametrize(
    ("said", "written", "mended"),
    [
        ("4111 1111 1111 1111", "4111 1111 1111 1.", "4111 1111 1111 1111."),
        ("1111", "1111-1111", "1111"),
        ("4111 1119", "Four one one one one one nine.", "Four one one one, one one one nine."),
    ],
)
def test_a_run_gets_the_length_that_the_sound_has_and_a_notice(said, written, mended):
    assert counted(said, written) == (mended, True)


@pytest.mark.parametrize(
    ("said", "written"),
    [
        ("4111 1111", "4111 1111"),
        ("12345", "1999"),
        ("12", "2000"),
        ("123", "1,000,000"),
        ("119", "66"),
    ],
    ids=["right", "a year", "two thousand", "a million", "sixty-six"],
)
def test_a_right_count_and_a_number_that_was_not_dictated_stay_without_a_notice(said, written):
    assert counted(said, written) == (written, False)


@pytest.mark.parametrize(
    ("said", "written", "language"),
    [
        ("4195 2863", "4111111", "en"),
        ("4111", "411.", "en"),
        ("888 888 888", "888888", "en"),
        ("4111 1111", "4111 111", "de"),
        ("4000 000", "4000 0002 1", "en"),
    ],
    ids=["unlike sounds", "a short run", "said in pairs", "another language", "zeros"],
)
def test_a_count_that_cannot_be_settled_is_left_with_a_notice(said, written, language):
    assert counted(said, written, language) == (written, True)


def test_only_the_syllables_between_the_words_around_a_number_are_counted():
    texts, edges = ("It's", "11111,", "right?"), ((0.3, 0.55), (0.9, 2.3), (2.65, 2.9))
    words = tuple(TimedWord(text, *own) for text, own in zip(texts, edges, strict=True))
    assert counted("5 111111 9", " ".join(texts), words=words) == ("It's 111111, right?", True)


def test_interims_promise_no_digit_that_may_have_to_be_counted_again():
    stable = StableText()
    for _ in range(2):
        stable.update("my number is four one one one one one one one")
    assert stable.settled == "my number is"


def test_a_numeral_that_spans_utterances_is_not_heard_twice():
    texts = "Yes.", "", "It is 700", "", "", "Thanks.", ""
    shares = {Sound(silence(1), b"", True): Hypothesis(text, "en") for text in texts}
    assert digits.swallowed(shares) == set(list(shares)[3:5])
