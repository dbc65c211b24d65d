"""The engine on a real vLLM, stepped by hand, for what can't be seen from outside a server."""

import os
import queue
import tomllib
from importlib import resources

import pytest

from antiphon_workers.backends.vllm import generator, surroundings
from antiphon_workers.engines.spark_tts.engine import SparkEngine
from antiphon_workers.runtime.engine import EngineContext, SetupError
from antiphon_workers.runtime.synthesis import Finish, Sampling, SegmentRequest
from antiphon_workers.runtime.trace import Trace
from tests.heavy.vllm.checkpoint import TEXTS
from tests.heavy.vllm.interpreters import as_a_worker
from tests.heavy.vllm.processes import engine_core
from tests.support.harness import eventually

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def engine(checkpoint, tmp_path_factory):
    manifest = resources.files("antiphon_workers.engines.spark_tts") / "engine.toml"
    options = tomllib.loads(manifest.read_text())["options"]
    options["vllm"] = {"kv_cache_memory_bytes": 64 << 20}
    cache = tmp_path_factory.mktemp("cache")
    with as_a_worker():
        engine = SparkEngine(EngineContext(checkpoint.folder, {}, options, 1, cache))
        yield engine
        engine.generator.close()


def start(engine, text):
    request = SegmentRequest(text=text, voice="female", sampling=Sampling(temperature=0))
    return engine.start(request, Trace())


def test_greedy_tokens_equal_those_from_transformers(engine, checkpoint):
    answers = [checkpoint.greedy(checkpoint.described(text)).token_ids for text in TEXTS]
    segments = [start(engine, text) for text in TEXTS]
    for segment, answer in zip(segments, answers, strict=True):
        deltas = []
        while not (deltas and deltas[-1].ending):
            engine.generator.wait([segment.generation])
            deltas += segment.generation.take()
        assert [token for delta in deltas for token in delta.token_ids] == answer
    assert len({tuple(answer) for answer in answers}) == len(TEXTS)


def test_tokens_come_without_steps_and_windows_are_then_decoded_together(engine):
    segments = [start(engine, text) for text in TEXTS[:3]]
    for segment in segments:
        while not segment.window():
            engine.generator.wait([segment.generation])
            segment.read()
    speeches = engine.step(segments)
    # However far generation has run ahead, a step gives each segment one chunk.
    assert [len(speech.audio) for speech in speeches] == [16 * 320 - 800] * 3
    assert [segment.trace.take().peaks["max_codec_batch"] for segment in segments] == [3] * 3
    for segment in segments:
        engine.release(segment)


def test_a_segment_with_nothing_to_say_ends_at_once(engine):
    (speech,) = engine.step([start(engine, " 🙂 ... ")])
    assert (speech.audio, speech.finish) == (None, Finish.COMPLETE)


def test_a_gpu_that_torch_cannot_use_is_reported(tmp_path):
    with pytest.raises(SetupError, match="finds no such GPU"):
        surroundings.claim_device(EngineContext(tmp_path, {}, {}, 1, tmp_path, "cuda:0"))


def test_a_frozen_vllm_ends_the_worker(engine, monkeypatch):
    causes = queue.Queue()
    monkeypatch.setattr(generator, "_exit", causes.put)
    monkeypatch.setattr(engine.generator, "_stall_s", 1)
    core = engine_core(os.getpid())
    core.suspend()
    segment = start(engine, TEXTS[0])
    try:
        assert "no token for 1 s" in causes.get(timeout=60)
    finally:
        core.resume()
        engine.release(segment)
        eventually(lambda: not engine.generator._llm.get_num_unfinished_requests())
