"""What the engine asks of vLLM and makes of its answers, which these tests write themselves."""

import json
import math
import shutil
import threading
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest

from antiphon_workers.backends.vllm.generation import Delta, Ending, Generation
from antiphon_workers.engines.whisper_vllm.checkpoint import read_vocabulary
from antiphon_workers.engines.whisper_vllm.transcription import Transcription
from antiphon_workers.runtime.engine import RequestError, SetupError
from antiphon_workers.runtime.recognition import Failure, Hypothesis, Query, UtteranceRequest
from antiphon_workers.runtime.trace import Trace
from tests.support.harness import model_context

HOTWORDS = ("Antiphon", "Kubernetes")


@pytest.fixture(scope="module")
def folder():
    return model_context("whisper").folder


@pytest.fixture(scope="module")
def vocabulary(folder):
    return read_vocabulary(folder)[0]


@dataclass
class Says:
    text: str | list[int] = ""
    languages: dict[str, float] | None = None
    no_speech: float = 0
    probability: float = 0.99
    ending: Ending | None = Ending.STOP


class Script:
    """An utterance whose vLLM gives the answers that it is told to."""

    def __init__(self, vocabulary, **request):
        self.vocabulary, self.answers = vocabulary, []
        self.prompts, self.samplings, self.generations = [], [], []
        self.transcription = Transcription(
            self.generate, vocabulary, 448, UtteranceRequest(**request), Trace()
        )

    def generate(self, prompt, **sampling):
        vocabulary, says = self.vocabulary, self.answers.pop(0)
        tokens = vocabulary.encode(says.text) if isinstance(says.text, str) else says.text
        tokens = tokens + [vocabulary.end] * (says.ending is Ending.STOP)
        odds = {vocabulary.languages[code]: p for code, p in (says.languages or {"en": 1}).items()}
        ranked = {
            t: math.log(p) for t, p in (odds | {vocabulary.no_speech: says.no_speech}).items() if p
        }
        generation = Generation(threading.Condition())
        generation.abort = mock.Mock()
        scores = [math.log(says.probability)] * len(tokens)
        asked = [{}, ranked] if sampling["prompt_logprobs"] else []
        generation.put(Delta(tokens[:1], None, "", 0, scores[:1], asked))
        generation.put(Delta(tokens[1:], says.ending, "it broke", 0, scores[1:]))
        self.prompts.append(prompt["decoder_prompt"]["prompt_token_ids"])
        self.samplings.append(sampling)
        self.generations.append(generation)
        return generation

    def hear(self, *answers, seconds=4, **query):
        self.answers = list(answers)
        self.transcription.ask(Query(audio=np.zeros(16_000 * seconds, np.float32), **query))
        hypothesis = self.transcription.advance()
        assert not self.answers, "it asked vLLM less often than expected"
        return hypothesis


def test_a_right_guess_at_the_language_costs_one_request(vocabulary):
    assert Script(vocabulary).hear(Says("Hello.")) == Hypothesis("Hello.", "en")
    script = Script(vocabulary, likely_language="de")
    assert script.hear(Says("Ja.", {"en": 0.6, "de": 0.1})) == Hypothesis("Ja.", "de")
    assert script.prompts == [vocabulary.prompt("de")]


def test_a_wrong_guess_is_aborted_and_not_made_again(vocabulary):
    script, german = Script(vocabulary), {"en": 0.1, "de": 0.9}
    heard = script.hear(Says("Good", german, ending=None), Says("Guten Tag."))
    assert heard == Hypothesis("Guten Tag.", "de")
    assert script.generations[0].abort.called
    assert script.hear(Says("Guten Tag, Anna.", german)).text == "Guten Tag, Anna."


def test_a_forced_language_overrules_detection(vocabulary):
    assert Script(vocabulary, language="fr").hear(Says("Oui.")) == Hypothesis("Oui.", "fr")


def test_settled_text_is_a_prefix_in_its_language(vocabulary):
    script = Script(vocabulary, likely_language="de")
    script.hear(Says("eins zwei", {"de": 1}))
    assert script.hear(Says("zwo drei"), settled_text="eins") == Hypothesis("eins zwo drei", "de")
    assert script.prompts[-1] == vocabulary.prompt("de") + vocabulary.encode("eins")


def test_settled_text_that_fills_the_budget_is_kept_without_a_request(vocabulary):
    settled = " ".join(map(str, range(60)))
    heard = Script(vocabulary, language="en").hear(settled_text=settled, seconds=1)
    assert heard == Hypothesis(settled, "en", cut_short=True, ending_in_doubt=True)


def test_hotwords_reach_the_prompt_and_not_the_detection_of_language(vocabulary):
    script = Script(vocabulary, hotwords=HOTWORDS)
    assert script.hear(Says(ending=None), Says("We run Kubernetes.")).text == "We run Kubernetes."
    plain = vocabulary.prompt("en")
    assert script.prompts == [plain, vocabulary.context(HOTWORDS) + plain]


def test_too_many_hotwords_are_refused(vocabulary):
    with pytest.raises(RequestError, match="send fewer"):
        Script(vocabulary, hotwords=tuple(f"term{number}" for number in range(99)))


def test_a_guess_at_noise_is_marked_as_no_speech(vocabulary):
    assert (
        Script(vocabulary).hear(Says("Thank you.", no_speech=0.8, probability=0.3)).no_speech == 1
    )
    assert Script(vocabulary).hear(Says("Thank you.", no_speech=0.3)).no_speech == pytest.approx(
        0.3
    )


def test_an_ending_that_was_guessed_is_marked_for_semantic_turns(vocabulary):
    assert Script(vocabulary).hear(Says("Change my flight.", probability=0.6)).ending_in_doubt


def test_a_runaway_is_cut_and_stopped_inside_vllm(vocabulary):
    script = Script(vocabulary)
    heard = script.hear(Says("Thank" + " you for" * 40, ending=None))
    assert heard == Hypothesis("Thank you for", "en", cut_short=True, ending_in_doubt=True)
    assert script.generations[0].abort.called


def test_only_text_is_written(vocabulary):
    script, timestamp = Script(vocabulary), vocabulary.no_speech + 9
    says = Says([timestamp, *vocabulary.encode("Hello")], ending=Ending.LENGTH)
    assert script.hear(says) == Hypothesis("Hello", "en", cut_short=True, ending_in_doubt=True)
    ruled_out = script.samplings[0]["logit_bias"]
    assert {vocabulary.start, vocabulary.no_speech, *vocabulary.encode("♪")} <= ruled_out.keys()
    assert vocabulary.end not in ruled_out
    assert len(ruled_out) <= 1024  # More would kill vLLM's engine on a GPU.


def test_a_new_query_aborts_the_last(vocabulary):
    script = Script(vocabulary)
    assert script.hear(Says("Hello", ending=None)) is None
    assert not script.generations[0].abort.called
    assert script.hear(Says("Hello there.")).text == "Hello there."
    assert script.generations[0].abort.called


def test_an_error_in_vllm_fails_the_query(vocabulary):
    assert Script(vocabulary).hear(Says("Hello", ending=Ending.ERROR)) == Failure("it broke")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"tie_word_embeddings": False}, "engine `whisper`"), (None, "not a whole Whisper")],
)
def test_a_checkpoint_that_vllm_would_misread_is_refused(folder, tmp_path, change, cause):
    shutil.copy(folder / "tokenizer.json", tmp_path)
    settings = json.loads((folder / "config.json").read_bytes()) | change if change else {}
    (tmp_path / "config.json").write_text(json.dumps(settings))
    with pytest.raises(SetupError, match=cause):
        read_vocabulary(tmp_path)
