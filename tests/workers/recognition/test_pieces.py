"""The pure parts: endpointing, stable text and the audio buffer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon.v1.recognition_pb2 import (
    END_REASON_FINALIZE,
    END_REASON_MAX_LENGTH,
    END_REASON_SILENCE,
)
from antiphon.worker.v1.checkpoint_pb2 import EndpointState
from antiphon_workers.recognition.audio_buffer import AudioBuffer
from antiphon_workers.recognition.detection.endpointing import (
    PRE_ROLL,
    TAIL,
    WINDOW,
    Ended,
    Endpointer,
    Rules,
    Started,
)
from antiphon_workers.recognition.stable_text import StableText
from antiphon_workers.text.words import split_words

RULES = Rules.at_pauses(silence=20 * WINDOW, max_length=140 * WINDOW)


def edges(probabilities, loudness=None, rules=RULES, pitch=True):
    endpointer = Endpointer(rules, EndpointState())
    return [
        edge
        for i, probability in enumerate(probabilities)
        for edge in endpointer.advance(
            (i + 1) * WINDOW, probability, loudness[i] if loudness else 1, lambda _: pitch
        )
    ]


def test_an_utterance_keeps_audio_on_both_sides_of_the_speech():
    assert edges([0] * 50 + [1] * 10 + [0] * 20) == [
        Started(50 * WINDOW - PRE_ROLL),
        Ended(60 * WINDOW + TAIL, END_REASON_SILENCE),
    ]


def test_a_click_starts_nothing():
    assert edges([0, 1, 0, 0, 1, 0]) == []


def test_a_doubtful_sound_with_no_pitch_has_to_last():
    assert edges([0.7] * 7 + [0], pitch=False) == []
    assert edges([0.7] * 8, pitch=False) == [Started(0)]
    assert edges([0.5, 0.9], pitch=False) == edges([0.5, 0.5]) == [Started(0)]


def test_soft_speech_continues_an_utterance_but_does_not_start_one():
    assert edges([0.3] * 50) == []
    assert edges([1] * 5 + [0.3] * 50) == [Started(0)]


@pytest.mark.parametrize(
    ("probability", "below_db", "pitch", "heard"),
    [(0.1, 3, True, True), (0.01, 3, True, False), (0.1, 20, True, False), (0.1, 3, False, False)],
    ids=["an answer", "a tone", "a faint voice", "a knock"],
)
def test_a_voiced_syllable_at_the_talkers_level_needs_little_from_the_detector(
    probability, below_db, pitch, heard
):
    endpointer = Endpointer(RULES, EndpointState())
    windows = range(WINDOW, 7 * WINDOW, WINDOW)
    found = [
        list(endpointer.advance(n, probability, 1, lambda _: pitch, below_db)) for n in windows
    ]
    assert any(found) is heard


def test_a_long_utterance_ends_at_its_first_pause():
    assert edges([1] * 110 + [0] * 10 + [1] * 5) == [
        Started(0),
        Ended(110 * WINDOW + TAIL, END_REASON_MAX_LENGTH),
        Started(110 * WINDOW + TAIL),
    ]


def test_without_a_pause_it_is_cut_where_it_is_quietest_near_the_limit():
    loudness = [1.0] * 150
    loudness[60], loudness[134] = 0.0, 0.2
    assert edges([1] * 150, loudness)[1:] == [
        Ended(134 * WINDOW, END_REASON_MAX_LENGTH),
        Started(134 * WINDOW),
    ]


def test_settling_keeps_a_word_that_has_only_just_begun():
    endpointer = Endpointer(RULES, EndpointState())
    assert not list(endpointer.advance(WINDOW, 1, 1))
    assert list(endpointer.settle(WINDOW, WINDOW + 9, END_REASON_FINALIZE)) == [
        Started(0),
        Ended(WINDOW + 9, END_REASON_FINALIZE),
    ]


@settings(deadline=None, derandomize=True)
@given(
    runs=st.lists(st.tuples(st.floats(0, 1), st.integers(1, 90)), max_size=20),
    silence=st.integers(0, 200 * WINDOW),
    max_length=st.integers(32 * WINDOW, 200 * WINDOW),
)
def test_utterances_never_overlap_overrun_or_fall_short_of_what_was_certain(
    runs, silence, max_length
):
    endpointer = Endpointer(Rules.at_pauses(silence, max_length), EndpointState())
    start, floor, certain, position = None, 0, 0, 0
    for probability in (probability for probability, count in runs for _ in range(count)):
        position += WINDOW
        for edge in endpointer.advance(position, probability, position % 7):
            if isinstance(edge, Started):
                assert start is None and floor <= edge.position < position
                start = edge.position
            else:
                assert certain <= edge.position <= min(position, start + max_length)
                start, floor = None, edge.position
        floor = max(floor, endpointer.needed_from(position))
        assert position - floor <= max_length
        certain = 0 if start is None else endpointer.certain_end(position)


def settled_after(*hypotheses):
    stable = StableText()
    for hypothesis in hypotheses:
        stable.update(hypothesis)
    return stable.settled


def test_only_whole_words_that_two_hypotheses_share_are_settled():
    assert settled_after("book me a table for two") == ""
    assert settled_after("book me a tab", "book me a table for two at eight tonight") == "book me a"


def test_the_last_words_are_held_back_even_when_they_agree():
    assert settled_after(*["book me a table for two"] * 2) == "book me"


def test_scripts_without_spaces_settle_letter_by_letter():
    assert settled_after("今天天汽", "今天天气很好我们出去吧") == "今天天"
    assert split_words("用 GPU跑ที่นี่") == ["用", " GPU", "跑", "ที่", "นี่"]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.text("ab 天", max_size=24), max_size=8))
def test_settled_text_is_a_prefix_of_every_later_text(hypotheses):
    stable = StableText()
    for hypothesis in hypotheses:
        before = stable.settled
        assert stable.update(hypothesis).startswith(stable.settled)
        assert stable.settled.startswith(before)


def test_the_buffer_keeps_positions_and_earlier_views_while_audio_passes_through():
    audio = np.arange(20_000, dtype=np.float32).reshape(2, -1)
    buffer = AudioBuffer(start=1000)
    buffer.append(audio[:, 1000:1100])
    first = buffer.read(1000, 1100)
    for start in range(1100, 10_000, 100):
        buffer.append(audio[:, start : start + 100])
        buffer.drop_before(start - 50)
        assert np.array_equal(
            buffer.read(start - 50, start + 100), audio[:, start - 50 : start + 100]
        )
    assert np.array_equal(first, audio[:, 1000:1100])
    assert buffer.read(9900, 10_000).base.size < 2000
    with pytest.raises(IndexError):
        buffer.read(9000, 10_000)


@settings(deadline=None, derandomize=True)
@given(st.integers(1, 3), st.lists(st.tuples(st.integers(0, 300), st.integers(-50, 500))))
def test_the_buffer_holds_what_was_appended_under_any_appends_and_drops(channels, moves):
    audio = np.random.default_rng(0).random((channels, 300 * len(moves)), np.float32)
    buffer, views = AudioBuffer(), []
    for frames, dropped in moves:
        start, end = buffer.start, buffer.end + frames
        buffer.append(audio[:, buffer.end : end])
        buffer.drop_before(start + dropped)
        assert (buffer.start, buffer.end) == (np.clip(start + dropped, start, end), end)
        views.append((buffer.start, end, buffer.read(buffer.start, end)))
    assert all(np.array_equal(view, audio[:, start:end]) for start, end, view in views)
