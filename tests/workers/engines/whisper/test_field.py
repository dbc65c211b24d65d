"""Ordinary speech on which Whisper, left to itself, loses or invents words."""

import numpy as np
import pytest
from faster_whisper import decode_audio

from antiphon.v1.common_pb2 import PRIORITY_BATCH
from tests.support.scoring import words
from tests.workers.recognition.calls import RATE, assert_promises_kept, checkpoint_after, silence

pytestmark = pytest.mark.slow

DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@pytest.fixture
def read(corpus):
    return lambda name: decode_audio(str(corpus / f"{name}.flac"))


@pytest.fixture
def transcribe(whisper_call):
    def call(audio, **config):
        return whisper_call(priority=PRIORITY_BATCH, **config).say(audio, 60).finish()

    return call


def at_level(audio, dbfs):
    """Without the silence at its edges."""
    loud = np.flatnonzero(np.abs(audio) > 0.03 * np.abs(audio).max())
    audio = audio[loud[0] : loud[-1]]
    return audio * np.float32(10 ** (dbfs / 20) / audio.std())


def spoken(text):
    return " ".join(words(text))


def digits(text):
    return [DIGITS.index(word) if word in DIGITS else int(word) for word in words(text)]


def test_a_sentence_said_three_times_is_kept_with_what_follows(transcribe, read):
    call = transcribe(read("field/repeat-drops-rest"), language="en")
    assert spoken(call.text).count("i have my own reasons") == 3
    assert "this passage then bears out the fact that all men are sold" in spoken(call.text)
    assert not call.notices


def test_a_word_said_many_times_is_kept_with_what_follows(transcribe, read):
    one = np.concatenate([at_level(read("speech/fsdd-1_jackson_0"), -24), silence(0.2)])
    audio = np.concatenate([silence(0.3), np.tile(one, 9), read("speech/237-134500-0019")])
    call = transcribe(audio, language="en", word_times=True)
    assert spoken(call.text).endswith("he dropped a handful into her lap")
    repeats = digits(" ".join(words(call.text)[:-7]))
    assert set(repeats) == {1} and 8 <= len(repeats) <= 10  # The model counts only roughly.
    assert " ".join(word.text for final in call.finals for word in final.words) == call.text


def test_a_quiet_talker_is_heard_after_a_loud_one(transcribe, read):
    text = spoken(transcribe(read("field/quiet-second-speaker"), language="en").text)
    assert text.startswith("paul declares that the false apostles")
    assert "going to the court ball" in text


def test_a_quiet_talker_whom_the_model_passes_over_is_heard_by_themselves(transcribe, read):
    loud, quiet = (read(f"speech/{name}") for name in ("6829-68769-0050", "7021-85628-0006"))
    audio = np.concatenate([silence(0.3), at_level(loud, -18), silence(0.2), at_level(quiet, -42)])
    text = spoken(transcribe(audio, language="en").text)
    assert "nudged him" in text and "going to the court ball" in text


def test_digits_with_pauses_are_all_heard_even_if_the_worker_changes(whisper_call, read):
    audio = read("field/paused-digits")
    before = whisper_call(language="en").say(audio[: 2 * RATE])
    checkpoint = checkpoint_after(before.events)
    assert digits(before.text) == [0] and checkpoint.settled_samples > RATE
    after = whisper_call(language="en", checkpoint=checkpoint)
    after.say(audio[checkpoint.settled_samples :], 60).finish()
    assert_promises_kept(before.events + after.events)
    assert digits(after.text) == [2, 4, 6, 8]


@pytest.mark.parametrize("hotwords", [[], ["Antiphon", "Kubernetes"]])
def test_music_that_passes_for_a_voice_gives_no_words(transcribe, read, hotwords):
    call = transcribe(read("field/music-words"), hotwords=hotwords)
    assert call.finals and not call.text


def test_music_after_speech_takes_no_words_from_it(transcribe, read):
    music = read("field/music-words")[7 * RATE // 2 : 6 * RATE]
    audio = np.concatenate([read("speech/121-127105-0021"), silence(1), music])
    call = transcribe(audio, language="en")
    assert len(call.finals) > 1
    assert spoken(call.text) == "wont you tell douglas"
