"""Letters, capitals and signs reach a voice as the right phonemes."""

import re

import pytest
from piper import PiperConfig

from antiphon_workers.engines.piper.phonemes import Phonemizer
from antiphon_workers.engines.piper.voice import Voice
from antiphon_workers.runtime.trace import Trace
from tests.workers.engines.piper.speaking import MEDIUM, speak


@pytest.fixture(scope="module")
def phonemes(context):
    """The phonemes of each phrase of a text, without their stress."""
    phonemizer = Voice(MEDIUM, context).phonemizer

    def read(text):
        phrases = phonemizer.phrases(phonemizer.read(text, Trace()), Trace())
        return [re.sub("[ˈˌʲ]", "", str(phrase)) for phrase in phrases]

    return read


@pytest.mark.parametrize(
    "text", ["Use Q A 4 A 6 now", "Use 4A6A now", "Use X-A-B-A now", "Plan A is row A too"]
)
def test_a_is_a_letter_in_a_code(phonemes, text):
    (phrase,) = phonemes(text)
    assert phrase.count("eɪ") == 2 and "ɐ" not in phrase


def test_a_is_a_letter_among_initials_and_the_article_elsewhere(phonemes):
    (initials,) = phonemes("Ask P. A. Lee")
    assert "eɪ" in initials and "ɐ" not in initials
    assert "eɪ" not in "".join(phonemes("A dog bit. IT IS A DOG."))


def test_words_in_capitals_sound_as_words_and_acronyms_as_letters(phonemes):
    assert phonemes("Do NOT EAT. TELL US OF IT.") == phonemes("Do not eat. Tell us of it.")
    assert "ʊtiːpiː" in phonemes("SEND THE OTP")[0]
    assert "juːɛs" in phonemes("MADE IN THE US")[0]


def test_a_letter_can_end_a_sentence_and_an_initial_does_not(phonemes):
    assert len(phonemes("Take option B. Gate four is open.")) == 2
    assert len(phonemes("It is C. Gate four is open.")) == 2
    assert len(phonemes("Ask John F. Gates.")) == 1


def test_the_field_reports_are_read_as_their_writers_meant(engine, phonemes, corpus):
    def text(stem):
        return (corpus / "field" / f"{stem}.txt").read_text()

    for stem, words in [
        ("comparison-signs", "greater than twenty kilograms .* less than thirty nine degrees"),
        ("arithmetic", "twenty dollars minus twelve dollars equals eight dollars"),
        ("star-key", "Press star for"),
    ]:
        assert re.search(words, speak(engine, text(stem)).normalized_text)
    assert phonemes(text("all-caps")) == phonemes(text("all-caps").capitalize())
    assert "keɪ eɪ sɛvən eɪ tuː" in phonemes(text("letter-a"))[0]


def test_the_reported_text_shows_the_letter_a_with_no_hyphen(engine):
    assert speak(engine, "Type A+").normalized_text == "Type A positive"


def test_a_voice_that_reads_by_letter_loses_no_capital_digit_or_sign():
    alphabet = "_^$ .абвгдеєжзиіклмнопрстуфхцчшщьюя\u0306\u0308"
    config = {"num_symbols": 256, "num_speakers": 1, "audio": {"sample_rate": 22050}}
    config |= {"espeak": {"voice": "uk"}, "phoneme_type": "text"}
    config["phoneme_id_map"] = {letter: [id_] for id_, letter in enumerate(alphabet)}
    phonemizer, trace = Phonemizer("uk", PiperConfig.from_dict(config), "uk-UA"), Trace()
    (phrase,) = phonemizer.phrases(phonemizer.read("Добрий Їжак № 2.", trace), trace)
    assert str(phrase) == "добрии\u0306 і\u0308жак номер два."
    assert not trace.take().counts.get("unknown_phonemes")
    for text, notices in ("так, так!", 0), ("так, yes", 1):
        assert phonemizer.read(text, trace).letters_passed_over == bool(notices)
        assert len(trace.take().notices) == notices
