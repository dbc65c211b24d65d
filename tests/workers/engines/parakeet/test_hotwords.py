"""Steering the search, on written-out scores."""

import itertools

import numpy as np
import pytest

from antiphon_workers.engines.parakeet.hotwords import Hotwords
from antiphon_workers.engines.parakeet.pieces import timed_words
from antiphon_workers.engines.parakeet.search import OTHER_PATHS, STRAYING_PATHS, Search
from tests.workers.engines.parakeet.listening import answers, asked, hear, speech
from tests.workers.engines.parakeet.scripts import play, spelling

MARTEN = [{"▁the": 0.9}, {"▁mar": 0.9}, {"ten": 0.9, "tin": 0.01}]
MANY = tuple(map("".join, itertools.product("abcdefghij", "aeiou", "klmnopqrst", ["tin"])))


@pytest.fixture
def write(shape, vocabulary):
    def search(frames, *hotwords):
        search = Search(
            np.zeros((len(frames), 1)), shape, vocabulary, Hotwords(vocabulary, hotwords)
        )
        play(search, frames)
        return " ".join(word.text for word in timed_words(search.result()[0], 0.08))

    return search


@pytest.mark.parametrize("others", [(), MANY[:499]], ids=["alone", "among 500"])
def test_a_near_miss_becomes_the_hotword_as_the_caller_spelt_it(write, others):
    assert write(MARTEN, *others) == "the marten"
    assert write(MARTEN, *others, "Martin") == "the Martin"


def test_a_hotword_that_the_model_rules_out_is_not_written(write):
    assert write([*MARTEN[:2], {"ten": 0.9, "tin": 1e-6}], "Martin") == "the marten"


@pytest.mark.parametrize("hotword", ["Martinez", "Martin Luther"])
def test_a_part_of_a_hotword_changes_nothing(write, hotword):
    assert write([*MARTEN, {"▁the": 0.9}], hotword) == "the marten the"


@pytest.mark.parametrize("rest", ["", "."], ids=["blank", "mark"])
def test_a_hotword_is_not_added_where_the_model_heard_no_word(write, rest):
    frames = [{"▁the": 0.9}, *[{rest: 0.8, "▁York": 0.1}] * 3]
    assert write(frames, "York") == write(frames)


@pytest.mark.parametrize(
    ("hotword", "mark", "expected"),
    [("Martin.", ".", "Martin."), ("Martin!", ".", "Martin!"), ("Martin.", ",", "Martin.,")],
)
def test_a_hotwords_last_mark_is_not_doubled(write, hotword, mark, expected):
    assert write([*MARTEN, {mark: 0.9}], hotword) == f"the {expected}"


def test_a_phrase_is_followed_across_its_words(write):
    frames = [{"▁new": 0.9}, {"▁fork": 0.9, "▁York": 0.01}, {".": 0.9}]
    assert write(frames, "New York") == "New York."


def test_a_common_word_keeps_its_case_but_a_brand_takes_the_callers(write):
    assert write(spelling("will iphone"), "Will", "iPhone") == "will iPhone"


def test_500_hotwords_keep_few_paths_and_leave_a_batch_mate_alone(engine):
    states = asked(engine, speech(4), hotwords=MANY), asked(engine, speech(4))
    widths = set()
    while not isinstance(search := states[0].needs, Search):
        engine.step(states)
    advance = search.advance
    search.advance = lambda *rows: (widths.add(len(search.waiting)), advance(*rows))
    together = answers(engine, states)
    assert 1 < max(widths) <= STRAYING_PATHS + OTHER_PATHS
    assert together[states[0]] == hear(engine, speech(4), hotwords=MANY)
    assert together[states[1]] == hear(engine, speech(4))
