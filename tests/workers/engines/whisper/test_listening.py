"""Real weights under the layer that all recognisers share."""

import itertools

import jiwer
import numpy as np
import pytest

from antiphon.v1.common_pb2 import PRIORITY_BATCH
from antiphon_workers.models.clip import spoken_clip
from tests.support.scoring import words
from tests.workers.recognition.calls import RATE, assert_promises_kept, silence

pytestmark = pytest.mark.slow

CLIP = spoken_clip()
SENTENCE = words("The server is awake and ready to listen.")
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def test_a_live_sentence_shows_interims_and_ends_with_its_last_word(whisper_call):
    call = whisper_call(interim_results=True).say(CLIP[: -RATE // 4]).finish()
    assert_promises_kept(call.events)
    assert call.interims[-1].stable_text
    assert (words(call.text), call.finals[0].language) == (SENTENCE, "en")
    stages = {span.stage for event in call.events for span in event.trace.spans}
    assert stages == {"prepare", "prefill", "decode"}
    assert sum(event.trace.counts["tokens"] for event in call.events) > len(SENTENCE)


def test_another_worker_carries_on_in_mid_sentence(whisper_call):
    before = whisper_call(interim_results=True).say(CLIP[: -RATE // 4])
    checkpoint = before.events[-1].heard.checkpoint
    assert checkpoint.utterances[0].stable_text
    after = whisper_call(checkpoint=checkpoint).say(CLIP[checkpoint.settled_samples :]).finish()
    assert_promises_kept(before.events + after.events)
    assert words(after.text) == SENTENCE


def test_word_times_follow_the_audio_across_a_pause(whisper_call):
    audio = np.concatenate([silence(3), CLIP, silence(1.5), CLIP[: RATE * 13 // 10]])
    call = whisper_call(word_times=True, endpoint_silence_ms=0).say(audio, 60).finish()
    [final] = call.finals
    assert " ".join(word.text for word in final.words) == final.text
    assert all(a.start_ms <= a.end_ms <= b.start_ms for a, b in itertools.pairwise(final.words))
    assert all(0 < word.confidence <= 1 for word in final.words)
    # The clip's speech lasts from 0.15 s to 2.3 s, and it starts again at 7.08 s.
    first, last, again = final.words[0], final.words[7], final.words[8]
    assert (first.start_ms, last.end_ms) == pytest.approx((3150, 5300), abs=250)
    assert again.start_ms == pytest.approx(7230, abs=250)


def test_hotwords_that_were_not_said_change_nothing_and_none_is_a_control_token(
    whisper, whisper_call
):
    hotwords = ["Kubernetes", "<|endoftext|>"]
    vocabulary = whisper._vocabulary
    assert max(vocabulary.context(hotwords)[1:]) < vocabulary.end
    call = whisper_call(hotwords=hotwords).say(CLIP, 60).finish()
    assert words(call.text) == SENTENCE


def test_a_hotword_changes_the_spelling_of_what_was_said_and_adds_nothing(whisper_call, recordings):
    [(_, audio)] = recordings(file="2094-142345-0044.flac")
    plain = words(whisper_call().say(audio, 60).finish().text)
    helped = words(whisper_call(hotwords=["Kubernetes", "Irwine"]).say(audio, 60).finish().text)
    assert "irwine" not in plain
    assert helped[1:4] == [plain[1], "irwine", plain[3]]
    assert "kubernetes" not in helped and len(helped) <= len(plain)


def test_too_many_hotwords_are_refused_with_the_limit(whisper_call):
    call = whisper_call(hotwords=[f"name{number}" for number in range(200)]).say(CLIP, 60).finish()
    assert "room for 128; send fewer" in call.events[-1].failed.message


def test_hotwords_can_be_cut_to_fit(whisper_call):
    names = [f"name{number}" for number in range(200)]
    call = whisper_call(hotwords=names, fit_hotwords=True).say(CLIP, 60).finish()
    assert words(call.text) == SENTENCE
    assert call.notices == ["the model took the first 37 of the 200 hotwords"]


def test_a_hotword_that_ends_a_sentence_gets_no_second_mark_for_the_model_to_copy(whisper_call):
    said = "The server is awake and ready to listen."
    assert whisper_call(hotwords=[said]).say(CLIP, 60).finish().text == said


@pytest.mark.parametrize("hotwords", [[], ["Antiphon", "Kubernetes"]])
def test_noise_and_music_give_no_words(whisper_call, recordings, hotwords):
    for entry, audio in recordings("nonspeech"):
        call = whisper_call(hotwords=hotwords, interim_results=True).say(audio).finish()
        assert_promises_kept(call.events)
        assert not any(t.text for t in call.results("transcript")), entry["file"]


def test_single_digits_on_a_telephone_line_keep_their_onsets(whisper_call, recordings):
    right = 0
    for entry, audio in (digits := recordings(kind="digit")):
        call = whisper_call(language="en").say(np.pad(audio, RATE), 60).finish()
        [final] = call.finals
        assert final.start_ms < 1000
        right += words(final.text) in ([entry["text"]], [str(DIGITS.index(entry["text"]))])
    # Given these clips padded to 30 s, as it was trained, the model gets about a third right.
    assert right >= len(digits) / 2


@pytest.mark.parametrize("language", ["de", "es", "zh"])
def test_the_language_is_detected(whisper_call, recordings, language):
    _, audio = recordings(language=language)[0]
    call = (
        whisper_call(word_times=True, priority=PRIORITY_BATCH).say(audio[: 6 * RATE], 60).finish()
    )
    final = max(call.finals, key=lambda final: len(final.text))
    assert final.language == language
    assert len(final.words) > 3
    assert "".join(word.text for word in final.words).replace(" ", "") == final.text.replace(
        " ", ""
    )


def test_a_long_recording_with_endpointing_off_is_cut_without_losing_words(
    whisper_call, recordings
):
    entry, audio = recordings(kind="long")[0]
    call = whisper_call(endpoint_silence_ms=0, priority=PRIORITY_BATCH).say(audio, 60).finish()
    assert len(call.finals) > 1
    assert jiwer.wer(" ".join(words(entry["text"])), " ".join(words(call.text))) < 0.1
