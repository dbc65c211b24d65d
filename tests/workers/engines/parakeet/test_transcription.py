"""What is believed, heard again and promised, on written-out scores."""

import numpy as np
import pytest

from antiphon_workers.engines.parakeet.hotwords import Hotwords
from antiphon_workers.engines.parakeet.search import Search
from antiphon_workers.engines.parakeet.transcription import Transcription
from antiphon_workers.runtime.recognition import Query
from antiphon_workers.runtime.trace import Trace
from tests.workers.engines.parakeet.scripts import play, spelling


def sound(seconds):
    return np.full(round(seconds * 16_000), 0.1, np.float32)


@pytest.fixture
def answer(shape, vocabulary, request):
    """Each script is one hearing, and all must be used. `answer.seconds` has their lengths."""
    hotwords = Hotwords(vocabulary, request.param) if hasattr(request, "param") else None
    transcription = Transcription(shape, vocabulary, "", hotwords, Trace())

    def run(*scripts, seconds=1.5, final=True, duration=1, **query):
        work = transcription.answer(Query(audio=sound(seconds), final=final, **query))
        scripts = list(scripts)
        try:
            while True:
                if isinstance(needs := next(work), Search):
                    play(needs, scripts.pop(0), duration)
                else:
                    run.seconds.append(len(needs.x) / 16_000)
                    needs.x = np.zeros((needs.frames, 1))
        except StopIteration as finished:
            assert not scripts
            return finished.value

    run.seconds = []
    return run


def test_punctuation_has_no_part_in_a_words_time_or_confidence(answer):
    (word,) = answer([{"": 1}, {"▁mar": 0.9}, {"tin": 0.7}, {".": 0.1}]).words
    assert word.text == "martin."
    assert (word.start_seconds, word.end_seconds, word.confidence) == pytest.approx(
        (0.08, 0.24, 0.8)
    )


@pytest.mark.parametrize(("said", "notices"), [("good day", 0), ("да", 0), ("два гада", 1)])
def test_speech_in_another_script_gets_a_notice(shape, vocabulary, said, notices):
    trace = Trace()
    transcription = Transcription(shape, vocabulary, "en", None, trace)
    for needs in transcription.answer(Query(audio=sound(1.5), final=True)):
        if isinstance(needs, Search):
            play(needs, spelling(said))
        else:
            needs.x = np.zeros((needs.frames, 1))
    assert len(trace.take().notices) == notices


def test_doubted_words_in_a_doubted_sound_need_a_second_hearing_that_agrees(answer):
    assert answer(spelling("yeah", 0.7), [], surely_speech=False).text == ""
    assert answer(spelling("yeah", 0.7), spelling("yeah"), surely_speech=False).text == "yeah"
    assert answer(spelling("yeah", 0.7), surely_speech=False, final=False).text == ""
    assert answer(spelling("yeah", 0.95), surely_speech=False).text == "yeah"


@pytest.mark.parametrize("answer", [["yeah"]], indirect=True)
def test_a_hotword_is_not_made_of_a_doubted_sound(answer):
    noise = [{"▁a": 0.8, "▁y": 0.1}, *({"": 0.5, letter: 0.4} for letter in "eah")]
    assert answer(noise).text == "yeah"
    assert answer(spelling("yeah"), noise, surely_speech=False).text == ""
    assert answer(spelling("yeah"), spelling("yeah"), surely_speech=False).text == "yeah"


def test_speech_that_was_taken_for_noise_is_heard_with_other_margins(answer):
    hypothesis = answer([], [{"": 1}] * 5 + spelling("go on"))
    assert hypothesis.text == "go on"
    assert hypothesis.words[0].start_seconds == pytest.approx(5 * 0.08 - 0.25)
    assert answer([], []).wordless


def test_a_doubted_short_word_is_mended_by_what_preceded_and_takes_none_of_its_words(answer):
    both = spelling("one") + [{"": 1}] * 25 + spelling("nine")
    assert answer(spelling("nein", 0.6), both, preceding=sound(2)).text == "nine"


def test_a_model_that_stays_on_a_frame_is_moved_on_and_reported(answer):
    assert answer(spelling("a"), duration=0).cut_short


@pytest.mark.parametrize(
    ("heard", "text"),
    [
        ("we go today at ten", "We go to day at ten"),
        ("oh we go to day at ten", "We go to day at ten"),
        ("go to day at ten", "We go to day at ten"),
        ("we go", "We go to day"),
        ("", "We go to day"),
    ],
)
def test_promised_words_stand_however_they_are_heard_now(answer, heard, text):
    hypothesis = answer(spelling(heard), settled_text="We go to day")
    assert hypothesis.text == " ".join(word.text for word in hypothesis.words) == text
    times = [t for word in hypothesis.words for t in (word.start_seconds, word.end_seconds)]
    assert times == sorted(times)


def test_a_long_interim_leaves_settled_audio_behind_and_the_final_hears_all(answer):
    early, late = spelling("we go") + [{"": 1}] * 70, [{"": 1}] * 35 + spelling("on to the end")
    whole, settled_text = early + late[35:], "we go on to the"
    for script, seconds, final in (whole, 13, False), (late, 14, False), (whole, 15, True):
        hypothesis = answer(script, seconds=seconds, final=final, settled_text=settled_text)
        assert hypothesis.text == "we go on to the end"
    assert answer.seconds == pytest.approx([13, 14 - 39 * 0.08, 15])
