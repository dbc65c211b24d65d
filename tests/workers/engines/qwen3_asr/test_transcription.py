"""What both engines make of a model's tokens, which these tests write by hand."""

import pytest

from antiphon_workers.models.qwen3_asr.transcription import Transcriber, Transcription
from antiphon_workers.runtime.engine import RequestError
from antiphon_workers.runtime.recognition import Hypothesis, Query, UtteranceRequest
from antiphon_workers.runtime.trace import Trace
from tests.workers.engines.qwen3_asr.listening import context, speech

HOTWORDS = ("Antiphon", "Kubernetes")
SILENT = "language None<asr_text>"


@pytest.fixture(scope="module")
def transcriber(checkpoint):
    return Transcriber(context(checkpoint, None))


class Script:
    """An utterance whose model gives the answers that it is told to."""

    def __init__(self, transcriber, **request):
        self.vocabulary = transcriber.vocabulary
        self.special_ids = transcriber.checkpoint.special_ids
        self.transcription = Transcription(transcriber, UtteranceRequest(**request), Trace())
        self.completions = []

    def encode(self, text):
        tag, parts = self.special_ids["<asr_text>"], text.split("<asr_text>")
        return [token for part in parts for token in [*self.vocabulary.encode(part), tag]][:-1]

    def hear(self, *answers, seconds=4, **query):
        self.transcription.ask(Query(audio=speech(seconds), **query))
        hypothesis = None
        for answer in answers:
            assert hypothesis is None, "it asked the model less often than expected"
            self.completions.append(completion := self.transcription.completion)
            tokens = self.encode(answer) if isinstance(answer, str) else answer
            for token in [*tokens, self.special_ids["<|im_end|>"]]:
                if not completion.done:
                    completion.accept(token)
            hypothesis = self.transcription.advance()
        return hypothesis

    def was_given(self, prefix):
        return self.completions[-1].after == self.vocabulary.after_audio() + self.encode(prefix)


@pytest.mark.parametrize(
    ("answer", "text", "language"),
    [
        ("language German<asr_text>Guten Tag.", "Guten Tag.", "de"),
        ("language Cantonese\nmore\n<asr_text>你好", "你好", "yue"),
        ("language English<asr_text>language is hard", "language is hard", "en"),
        ("language English<asr_text>One.language English<asr_text> Two.", "One. Two.", "en"),
        ("language Klingon<asr_text>nuqneH", "nuqneH", ""),
        ("No header.", "No header.", ""),
        ("language Engl", "", ""),
        ("language English<asr_text>...", "", "en"),
    ],
)
def test_the_header_gives_the_language_and_never_shows(transcriber, answer, text, language):
    assert Script(transcriber).hear(answer) == Hypothesis(text, language)


@pytest.mark.parametrize("text", ["", "Hm."])
def test_no_language_means_that_there_may_be_no_speech(transcriber, text):
    assert Script(transcriber).hear(SILENT + text) == Hypothesis(text, "", no_speech=1)


def test_a_forced_language_is_written_for_the_model(transcriber):
    script = Script(transcriber, language="fr")
    assert script.hear("Bonjour.") == Hypothesis("Bonjour.", "fr")
    assert script.was_given("language French<asr_text>")


def test_in_doubt_the_model_is_first_asked_whether_it_hears_speech(transcriber):
    script = Script(transcriber, language="fr")
    heard = script.hear("language English<asr_text>", "Bonjour.", surely_speech=False)
    assert heard == Hypothesis("Bonjour.", "fr")
    assert Script(transcriber, language="fr").hear(SILENT, surely_speech=False).text == ""


def test_settled_text_is_a_prefix_in_its_language_and_the_rest_is_a_draft(transcriber):
    script = Script(transcriber)
    script.hear("language German<asr_text>eins zwei drei")
    assert script.hear(" zwo", settled_text="eins") == Hypothesis("eins zwo", "de")
    assert script.was_given("language German<asr_text>eins")
    assert script.completions[-1].draft == script.encode(" zwei drei")


def test_half_a_character_is_left_out(transcriber):
    script = Script(transcriber)
    assert len(script.encode("龍")) == 3
    assert script.hear(script.encode("language Chinese<asr_text>今天龍")[:-1]).text == "今天"


@pytest.mark.parametrize(("seconds", "budget"), [(0.2, 16), (2, 50), (8, 200)])
def test_the_budget_grows_with_the_audio_and_covers_settled_text(transcriber, seconds, budget):
    counting = "".join(map(str, range(1000)))
    script = Script(transcriber, language="en")
    heard = script.hear(counting[5:], settled_text=counting[:5], seconds=seconds)
    assert heard.text == counting[:budget]
    assert script.transcription.trace.take().counts["hypotheses_cut_short"] == 1


def test_a_loop_is_cut_even_if_it_began_in_settled_text(transcriber):
    looping = Script(transcriber).hear("language English<asr_text>Thank" + " you for" * 99)
    assert looping.text == "Thank you for" and looping.cut_short
    settled = "Thank" + " you for" * 8
    assert Script(transcriber).hear(" you for" * 8, settled_text=settled).text == settled


def test_a_person_may_repeat_a_word(transcriber):
    assert Script(transcriber).hear("language English<asr_text>no, no, no").text == "no, no, no"


def test_real_repeats_and_what_follows_them_are_kept(transcriber):
    said = "no, " * 14 + "please do not cancel my order"
    heard = Script(transcriber).hear(f"language English<asr_text>{said}", seconds=7)
    assert heard == Hypothesis(said, "en")


def test_hotwords_reach_the_prompt(transcriber):
    script = Script(transcriber, hotwords=HOTWORDS)
    assert script.hear("language English<asr_text>Antiphon.").text == "Antiphon."
    assert script.completions[0].before == script.vocabulary.before_audio("Antiphon, Kubernetes")


def test_a_hotword_cannot_be_a_control_token(transcriber):
    hotwords = tuple(transcriber.checkpoint.special_ids)[:20]
    scripts = Script(transcriber), Script(transcriber, hotwords=hotwords)
    controls = []
    for script in scripts:
        script.hear(SILENT)
        controls.append(
            [t for t in script.completions[0].before if t in script.special_ids.values()]
        )
    assert controls[0] == controls[1]
    assert ", ".join(hotwords) in transcriber.vocabulary.decode(scripts[1].completions[0].before)


def test_too_many_hotwords_are_refused(transcriber):
    with pytest.raises(RequestError, match="send fewer"):
        Script(transcriber, hotwords=tuple(map(str, range(500))))
