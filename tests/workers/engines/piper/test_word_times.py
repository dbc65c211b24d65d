from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon_workers.engines.piper.voice import Voice
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.word_times import spoken_words
from tests.workers.engines.piper.speaking import MEDIUM, RATE_HZ, speak


@pytest.fixture(scope="module")
def phonemizer(context):
    return Voice(MEDIUM, context).phonemizer


def sounds(phonemizer, text):
    """Each word with its phonemes, found by giving every phoneme one sample."""
    phrases = phonemizer.phrases(phonemizer.read(text, Trace()), Trace())
    symbols = [symbol for phrase in phrases for symbol in phrase.symbols]
    words = spoken_words(text, [(s.origin, at, at + 1) for at, s in enumerate(symbols) if s.origin])
    said = "".join(symbol.text for symbol in symbols)
    return [(word.text, said[word.start_sample : word.end_sample]) for word in words]


@pytest.mark.parametrize(
    "marked",
    [
        "  It |costs |$4.50, |or |$5 |million |on |Mar |21, |2021 |at |3:30 |pm. ",
        "## **Take |25 |mg** |w/ |food 😀 — |[the |link](http://x.y/z) |is |here\n",
        "Call |(555) 123-4567; |mail |jo@example.com |now—|or |never...|OK?",
        '- "Hello," |she |said |(twice), |<b>in |bold</b>.',
        "Dr. |Lee's |iPhone |says |9 |- |2 |= |7, |Mon |- |Fri.",
        "你好 hello 世界 |there",
        "It |was |one |of |the |things |that |I |have |been |out |of |for |a |while.",
    ],
)
def test_words_are_slices_of_the_input(phonemizer, marked):
    found = sounds(phonemizer, marked.replace("|", ""))
    assert [text for text, _ in found] == marked.split("|")


def test_each_word_gets_its_own_phonemes_where_espeak_joins_or_splits_words(phonemizer):
    found = sounds(phonemizer, "One of the 25 kg iPhones, in the 5 5 box")
    expected = "wˈɒn|ɒv|ðə|twˈɛnti fˈaɪv|kˈɪləɡɹˌamz|ˈaɪ fˈəʊnz|ɪn|ðə|fˈaɪv|fˈaɪv|bˈɒks"
    assert [phonemes for _, phonemes in found] == expected.split("|")


PIECES = [*" \n*|-—.,$()<>#/:", "12", "3.5", "Mar", "kg", "A", "the", "好", "e\u0301", "😀", "<b>"]
PIECES += ["use", "shh"]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25).map("".join))
def test_the_words_make_up_any_text_and_finding_them_changes_no_phoneme(phonemizer, text):
    assert "".join(word for word, _ in sounds(phonemizer, text)) == text
    spoken = phonemizer.read(text, Trace())
    timed, untimed = (phonemizer.phrases(spoken, Trace(), origins=each) for each in (True, False))
    assert list(map(str, timed)) == list(map(str, untimed))


@pytest.mark.parametrize("speed", [0.7, 1, 1.6])
def test_the_words_lie_where_the_sound_is(engine, speed):
    text = "Stop. Then go. Wait."
    spoken = speak(engine, text, speed=speed, word_times=True)
    assert np.array_equal(spoken.audio, speak(engine, text, speed=speed).audio)
    assert [word.text for word in spoken.words] == ["Stop. ", "Then ", "go. ", "Wait."]
    assert all(a.end_sample <= b.start_sample for a, b in pairwise(spoken.words))
    energy = spoken.audio**2
    inside = [energy[word.start_sample : word.end_sample].sum() for word in spoken.words]
    assert min(inside) > 0.03 * energy.sum() and sum(inside) > 0.9 * energy.sum()
    assert spoken.words[1].start_sample - spoken.words[0].end_sample > 0.2 * RATE_HZ / speed
