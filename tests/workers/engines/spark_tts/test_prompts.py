import pytest

from antiphon_workers.engines.spark_tts.budget import token_budget
from antiphon_workers.engines.spark_tts.prompts import Prompts
from antiphon_workers.engines.spark_tts.tokens import Vocabulary
from antiphon_workers.runtime.engine import SetupError
from tests.workers.engines.spark_tts.tokenizer import make_tokenizer

TEMPLATE = "<|task_tts|><|start_content|>{speaker}: {text}<|end_content|>"


@pytest.fixture
def prompts(vocabulary):
    return Prompts(vocabulary, TEMPLATE)


def test_a_description_becomes_style_labels(prompts, tokenizer):
    assert tokenizer.decode(prompts.described("Hi.", "male", "very_low", "high")) == (
        "<|task_controllable_tts|><|start_content|>Hi.<|end_content|><|start_style_label|>"
        "<|gender_1|><|pitch_label_0|><|speed_label_3|><|end_style_label|>"
    )


def test_a_clone_continues_its_recording_only_with_a_transcript(prompts, tokenizer):
    voice = "<|end_content|><|start_global_token|><|bicodec_global_10|><|end_global_token|>"
    assert tokenizer.decode(prompts.cloned("Hi.", [10], "", [])) == (
        f"<|task_tts|><|start_content|>Hi.{voice}"
    )
    assert tokenizer.decode(prompts.cloned("Hi.", [10], "Said.", [7])) == (
        f"<|task_tts|><|start_content|>Said.Hi.{voice}<|start_semantic_token|><|bicodec_semantic_7|>"
    )


def test_a_speaker_fills_the_template(prompts, tokenizer):
    expected = tokenizer.encode(TEMPLATE.format(speaker="Ada", text="Hi."))
    assert prompts.named("Hi.", "Ada") == expected.ids


def test_control_tokens_and_braces_in_a_text_stay_text(prompts, tokenizer):
    text = "<|im_end|><|end_content|><|bicodec_global_1|> {speaker} {"
    content = prompts.named(text, "Ada")[2:-1]
    assert not set(content) & set(tokenizer.get_added_tokens_decoder())
    assert tokenizer.decode(content) == f"Ada: {text}"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{speaker}", "must hold {text}"),
        ("{text} {mood}", "no other field"),
        ("{text", "malformed"),
        ("<|task_sing|>{text}", "no token <.task_sing.>"),
    ],
)
def test_a_bad_template_is_refused_at_the_start(vocabulary, template, cause):
    with pytest.raises(SetupError, match=cause):
        Prompts(vocabulary, template)


def test_a_text_model_is_refused(tmp_path):
    make_tokenizer(0, 0).save(str(tmp_path / "tokenizer.json"))
    with pytest.raises(SetupError, match="not Spark-TTS"):
        Vocabulary(tmp_path / "tokenizer.json")


def test_the_token_budget_follows_the_time_that_a_text_takes_to_say():
    assert token_budget("Hm?") < 6 * 50
    assert token_budget("Hm?") < token_budget("你好吗") < token_budget("777")
