"""`qwen3-asr` in fp32 against `qwen-asr`, up to 8 s. Past that, on a CPU, the package lets
attention cross windows, so tests/heavy/vllm compares with transformers instead."""

import pytest

from antiphon_workers.engines.qwen3_asr.engine import Qwen3AsrEngine
from tests.heavy.qwen.asr_package import run_qwen_asr
from tests.support.checkpoints.qwen3_asr import write_checkpoint
from tests.workers.engines.qwen3_asr.listening import Listener, context, speech

TOKENS = 16
SECONDS = (0.2, 0.5, 0.73, 0.99, 1.0, 1.005, 1.01, 1.09, 1.97, 2.0, 5.0, 7.99, 8.0)
CASES = [
    *((seconds, {}, {}) for seconds in SECONDS),
    (3.3, {"language": "de"}, {"language": "German"}),
    (3.3, {"hotwords": ("O'Reilly", "今天")}, {"context": "O'Reilly, 今天"}),
]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("qwen3-asr"))


@pytest.fixture(scope="module")
def engine(checkpoint, tmp_path_factory):
    cache = tmp_path_factory.mktemp("derived")
    return Qwen3AsrEngine(context(checkpoint, cache, precision="fp32", tokens_per_second=1.0))


@pytest.fixture(scope="module")
def expected(checkpoint):
    cases = [(speech(s), {**theirs, "max_new_tokens": TOKENS}) for s, _, theirs in CASES]
    return run_qwen_asr(checkpoint, cases)


@pytest.mark.parametrize("number", range(len(CASES)))
def test_the_prompt_and_the_greedy_tokens_are_the_packages(engine, expected, number):
    seconds, request, _ = CASES[number]
    listener = Listener(engine, **request)
    assert listener.tokens(speech(seconds)) == expected[number]["tokens"]
    prompt, completion = expected[number]["prompt"], listener.state.transcription.completion
    assert len(listener.state.memory.prompt) == len(prompt)
    assert prompt[: len(completion.before)] == completion.before
    assert prompt[-len(completion.after) :] == completion.after


def test_the_tokens_depend_on_the_audio(expected):
    assert len({tuple(result["tokens"]) for result in expected}) > len(CASES) * 2 // 3
