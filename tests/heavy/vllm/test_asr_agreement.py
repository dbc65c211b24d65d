"""Both Qwen3-ASR engines against transformers' own model, on random weights in float32."""

import pytest
import torch

from antiphon_workers.engines.qwen3_asr.engine import Qwen3AsrEngine
from antiphon_workers.engines.qwen3_asr_vllm.engine import Qwen3AsrVllmEngine
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ as RATE
from tests.heavy.vllm.asr_reference import Reference
from tests.heavy.vllm.interpreters import as_a_worker
from tests.support.checkpoints.qwen3_asr import write_checkpoint
from tests.workers.engines.qwen3_asr.listening import Listener, context, hear_together, speech

pytestmark = pytest.mark.timeout(900)

TOKENS = 16
SECONDS = (1.0, 1.01, 7.99, 8.0, 8.01, 8.5, 9.0, 15.99, 16.01, 20.0, 28.0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("qwen3-asr"))


@pytest.fixture(scope="module")
def reference(folder):
    torch.set_num_threads(1)
    return Reference(folder)


@pytest.fixture(scope="module", params=["cpu", "vllm"])
def engine(request, folder, tmp_path_factory):
    cache = tmp_path_factory.mktemp("derived")
    if request.param == "cpu":
        yield Qwen3AsrEngine(context(folder, cache, precision="fp32", tokens_per_second=0.1))
        return
    arguments = {"max_num_seqs": 4, "kv_cache_memory_bytes": 64 << 20}
    with as_a_worker():
        engine = Qwen3AsrVllmEngine(
            context(folder, cache, "qwen3_asr_vllm", tokens_per_second=0.1, vllm=arguments)
        )
        yield engine
        engine.generator.close()


def test_greedy_tokens_are_the_references_in_a_batch(engine, reference):
    listeners = [Listener(engine).ask(speech(seconds)) for seconds in SECONDS[::2]]
    hear_together(engine, listeners)
    for listener, seconds in zip(listeners, SECONDS[::2], strict=True):
        tokens = listener.state.transcription.completion.tokens
        assert tokens == reference.greedy(speech(seconds), TOKENS), seconds


@pytest.mark.parametrize("louder_later", [False, True])
def test_they_still_are_as_an_utterance_grows_and_is_partly_reused(engine, reference, louder_later):
    audio = speech(28)
    if louder_later:
        audio[: 17 * RATE] *= 0.01
    listener, answers = Listener(engine, language="de", hotwords=("O'Reilly",)), set()
    for seconds in SECONDS:
        part = audio[: round(seconds * RATE)]
        listener.trace.take()
        tokens = listener.tokens(part, settled_text="Thank you")
        prefix = "language German<asr_text>Thank you"
        assert tokens == reference.greedy(part, TOKENS - 2, "O'Reilly", prefix), seconds
        answers.add(tuple(tokens))
    assert len(answers) > len(SECONDS) // 2
    # vLLM's cache holds whole blocks, which are 128 positions on a CPU.
    assert listener.trace.take().counts["positions_reused"] >= 128
