"""Sounds by their level: against the channel's talker, and against the other channels."""

import numpy as np
import pytest

from antiphon_workers.models.clip import spoken_clip
from antiphon_workers.recognition.detection.endpointing import WINDOW
from antiphon_workers.recognition.detection.talker import REMEMBERED_WINDOWS, Talker
from antiphon_workers.runtime.recognition import Hypothesis
from tests.workers.recognition.calls import RATE, Call, silence
from tests.workers.recognition.tones import ToneEngine, make_task

CLIP = spoken_clip()


class Credulous(ToneEngine):
    def answer(self, query):
        return Hypothesis("words", "en")


@pytest.fixture(scope="module")
def hear():
    """With the real detector, and a model that hears words in anything."""
    task = make_task(engine := Credulous(short_seconds=0))

    def call(*lines):
        length = max(map(len, lines))
        audio = np.stack([np.pad(line, (0, length - len(line))) for line in lines], axis=1)
        return Call(task, engine, separate_channels=True).say(audio, 60).finish()

    return call


def down(db, audio=CLIP):
    return audio * np.float32(10 ** (-db / 20))


def texts(call, channel=0):
    return [final.text for final in call.finals if final.channel == channel]


@pytest.mark.parametrize(
    ("db", "channels", "heard"), [(12, 2, True), (22, 2, False), (22, 1, True), (30, 1, False)]
)
def test_a_voice_far_below_the_talker_is_left_out_with_a_notice(hear, db, channels, heard):
    line = np.concatenate([CLIP, silence(2), down(db)])
    call = hear(*[line, silence(1)][:channels])
    assert texts(call) == ["words", "words" * heard]
    assert ["on channel 0" in n and "far quieter" in n for n in call.notices] == [True] * (
        not heard
    )


@pytest.mark.parametrize("late_s", [0, 0.2])
def test_crosstalk_and_echo_are_not_words_and_get_no_notice(hear, late_s):
    call = hear(np.concatenate([silence(late_s), down(25)]), CLIP)
    assert (texts(call, 0), texts(call, 1), call.notices) == ([""], ["words"], [])


def test_a_quiet_line_that_talks_over_a_loud_one_is_heard(hear):
    loud = np.tile(CLIP[3000:-5000], 2)[9000:]
    assert texts(hear(down(25), loud)) == ["words"]


def test_a_quieter_voice_that_goes_on_becomes_the_talker():
    talker = Talker()
    for level_db, windows, expected in (-20, 7, None), (-20, 200, -20), (-45, 200, -20):
        for _ in range(windows):
            talker.spoke(level_db)
        assert talker.level_db == expected
    for _ in range(REMEMBERED_WINDOWS // 4):
        talker.spoke(-45)
    assert talker.level_db == Talker(talker.levels).level_db == -45


def test_no_query_is_made_of_crosstalk_within_an_utterance():
    task = make_task(engine := Credulous())
    own = np.concatenate([down(25, CLIP[: 2 * RATE]), CLIP])
    audio = np.stack([own, np.pad(CLIP[: 2 * RATE], (0, len(CLIP)))], axis=1)
    Call(task, engine, separate_channels=True).say(audio, 60).finish()
    longest = max((query.audio for query in engine.queries), key=len)
    assert len(longest) > 4 * RATE
    assert longest[10 * WINDOW : 50 * WINDOW].std() < own[10 * WINDOW : 50 * WINDOW].std() / 10


def test_a_quiet_talkers_word_is_kept_from_a_leak_that_is_nearly_as_loud():
    task = make_task(engine := Credulous())
    source = np.tile(CLIP[3000:-5000], 3)
    own, word = down(24, np.roll(source, 800)), slice(3 * RATE, 3 * RATE + 5000)
    own[word] += down(12, CLIP[6000:11000])
    audio = np.stack([own, source], axis=1)
    Call(task, engine, separate_channels=True).say(audio, 60).finish()
    heard = min((query.audio for query in engine.queries), key=np.std)
    assert np.array_equal(heard[word], own[word])
    assert heard[: 2 * RATE].std() < own[: 2 * RATE].std() / 10
