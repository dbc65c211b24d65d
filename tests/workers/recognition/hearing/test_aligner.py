import numpy as np
import pytest

from antiphon_workers.recognition.hearing.aligner import cut, end_of, starting_with
from antiphon_workers.recognition.hearing.evidence import from_first_sound
from antiphon_workers.runtime.recognition import Hypothesis, TimedWord

SOUND_FROM_300_MS = np.repeat(np.float32([0.001, 0.5]), [4800, 11200])


@pytest.mark.parametrize(
    ("written", "expected"),
    [((0.0, 0.16), (0.3, 0.46)), ((0.0, 0.4), (0.3, 0.4)), ((0.32, 0.48), (0.32, 0.48))],
)
def test_a_first_word_starts_no_sooner_than_the_sound(written, expected):
    words = [TimedWord("one", *written), TimedWord("two", 0.56, 0.8)]
    first, second = from_first_sound(words, SOUND_FROM_300_MS)
    assert (first.start_seconds, first.end_seconds) == pytest.approx(expected)
    assert second == words[1]


def a_word_a_second(text):
    return Hypothesis(text, "", tuple(TimedWord(w, n, n + 1) for n, w in enumerate(text.split())))


@pytest.mark.parametrize(
    ("heard", "text"),
    [
        ("we go today at ten", "We go to day at ten"),
        ("oh we go to day at ten", "We go to day at ten"),
        ("go to day at ten", "We go to day at ten"),
        ("we go", "We go to day"),
    ],
)
def test_promised_words_stand_however_they_are_heard_now(heard, text):
    kept = starting_with("We go to day", a_word_a_second(heard))
    assert kept.text == " ".join(word.text for word in kept.words) == text
    times = [t for word in kept.words for t in (word.start_seconds, word.end_seconds)]
    assert times == sorted(times)
    assert starting_with("We go to day", Hypothesis(heard, "")).text == text


def test_promised_words_stand_when_nothing_is_heard():
    assert starting_with("We go", Hypothesis("", "")).text == "We go"


@pytest.mark.parametrize(
    ("text", "count", "parts"),
    [
        ('He left. "Why?"', 6, ("He left.", '"Why?"')),
        ("好的。「再见」", 2, ("好的。", "「再见」")),
        ("Bien. ¿Qué tal?", 4, ("Bien.", "¿Qué tal?")),
        ("70023", 3, ("700", "23")),
        ("Yes.", 0, ("", "Yes.")),
        ("Yes.", 3, ("Yes.", "")),
    ],
)
def test_a_cut_leaves_each_mark_with_its_word(text, count, parts):
    assert tuple(part.text for part in cut(a_word_a_second(text), count)) == parts


@pytest.mark.parametrize(
    ("known", "heard", "at_s", "new"),
    [
        ("one one one", "one one one one", 1.6, "one one"),
        ("is that all", "yes", 0, "yes"),
        ("that is all", "that is all yes", 3.2, "yes"),
        ("fi fi fire", "five five five five zero", 3.6, "zero"),
    ],
    ids=["a miscount", "old words dropped", "a new word written early", "old words mended"],
)
def test_times_and_text_together_tell_old_words_from_new(known, heard, at_s, new):
    hypothesis = a_word_a_second(heard)
    assert cut(hypothesis, end_of(known, hypothesis, at_s))[1].text == new
