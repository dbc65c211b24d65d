"""`whisper-vllm` through gRPC, on a real vLLM and the released whisper-tiny.

Starting vLLM is slow, so the tests share one server, and the one that kills its worker comes last.
"""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
import soundfile
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from antiphon_client import (
    AntiphonError,
    AudioEncoding,
    AudioFormat,
    Hotwords,
    RecognitionConfig,
    SynthesisConfig,
    Transcript,
    TurnDetection,
    Update,
)
from tests.heavy.vllm.interpreters import as_the_servers_python, bench_gpu
from tests.heavy.vllm.processes import assert_gone, engine_core, family
from tests.support.harness import eventually, serve
from tests.support.scoring import as_floats, words
from tests.support.whisper_peer import download

pytestmark = pytest.mark.timeout(900)

SOURCE = "openai/whisper-tiny"
RATE = 16_000
PCM = AudioFormat(encoding=AudioEncoding.AUDIO_ENCODING_PCM_S16LE, sample_rate_hz=RATE)
SENTENCES = (
    "The children were playing in the garden.",
    "Please open the window in the kitchen.",
    "The doctor is at the hospital.",
    "We will be there on Monday morning.",
    "This is the best coffee in the city.",
    "She is reading a very long book.",
    "The weather should be better tomorrow.",
    "I would like to speak to the manager.",
)
MODEL = f"""
    [models.ears]
    engine = "whisper-vllm"
    source = "{SOURCE}"
    python = "{sys.executable}"
    device = "cpu"
    threads = 1
    capacity = 8
    liveness_timeout_s = 60
    [models.ears.options.vllm]
    max_num_seqs = 8
    kv_cache_memory_bytes = {256 << 20}
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    logging = """
        enable_log_requests = true
        disable_log_stats = false
        enable_logging_iteration_details = true
    """
    piper = '[models.piper]\nengine = "piper"\ncapacity = 1\nthreads = 1'
    with ExitStack() as stack:
        with as_the_servers_python():
            folder = tmp_path_factory.mktemp("server")
            running = stack.enter_context(serve(MODEL + logging + piper, folder))
        yield running


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    """It starts a vLLM of its own, so it runs beside the other tests, from the first one on."""
    folder = tmp_path_factory.mktemp("benchmark")
    absent = '[models.absent]\nengine = "whisper"\nsource = "./nowhere"\n'
    (path := folder / "models.toml").write_text(absent + MODEL)
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(bench_gpu, folder, "--config", path, "--text", SENTENCES[0])


def spoken(server, text):
    return server.client.synthesize(text, SynthesisConfig(format=PCM, seed=0)).audio


def hear(server, pcm, **fields):
    return server.client.recognize(pcm, RecognitionConfig(format=PCM, **fields))


def recordings(corpus, **wanted):
    for entry in map(json.loads, (corpus / "speech/manifest.jsonl").read_text().splitlines()):
        if wanted.items() <= entry.items() and entry["seconds"] < 15:
            samples, _ = soundfile.read(corpus / "speech" / entry["file"], dtype="int16")
            yield samples.tobytes(), entry["text"]


def word_errors(said, heard):
    """In percent, by Levenshtein's distance."""
    errors = 0
    for reference, text in zip(map(words, said), map(words, heard), strict=True):
        row = range(len(text) + 1)
        for count, word in enumerate(reference, 1):
            above, row = row, [count]
            for n, other in enumerate(text):
                row.append(min(above[n] + (word != other), above[n + 1] + 1, row[n] + 1))
        errors += row[-1]
    return 100 * errors / sum(len(words(reference)) for reference in said)


@contextmanager
def vllm_paused(server):
    """So that requests gather in it, however fast it is."""
    core = engine_core(server.worker("ears").pid)
    core.suspend()
    try:
        yield
    finally:
        core.resume()


def test_word_times_are_refused(benchmark, server):
    with pytest.raises(AntiphonError, match="word_times"):
        hear(server, bytes(RATE), word_times=True)


def test_word_errors_are_those_of_transformers(server, corpus, capsys):
    clips, said = zip(*list(recordings(corpus, kind="read"))[::3][:20], strict=True)
    with ThreadPoolExecutor(8) as pool:
        ours = list(pool.map(lambda pcm: hear(server, pcm).text, clips))

    torch.set_num_threads(1)
    folder = download(SOURCE, "whisper_vllm")
    processor = WhisperProcessor.from_pretrained(folder)
    model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32)
    inputs = processor(list(map(as_floats, clips)), sampling_rate=RATE, return_tensors="pt")
    tokens = model.generate(inputs.input_features, language="en", task="transcribe", max_length=80)
    reference = processor.batch_decode(tokens, skip_special_tokens=True)

    errors, theirs = word_errors(said, ours), word_errors(said, reference)
    with capsys.disabled():
        print(f"\nWord errors: {errors:.1f}%, and in transformers {theirs:.1f}%")
    assert len(clips) == 20
    assert errors <= theirs + 1


def test_german_is_detected_and_transcribed(server, corpus):
    pcm, said = next(recordings(corpus, language="de"))
    heard = hear(server, pcm)
    assert {transcript.language for transcript in heard.transcripts} == {"de"}
    assert word_errors([said], [heard.text]) < 50, heard.text


def test_eight_calls_share_vllms_steps_and_each_gets_its_own_words(server):
    clips = [spoken(server, sentence) for sentence in SENTENCES]
    start = len(server.log)
    with ThreadPoolExecutor(8) as pool:
        with vllm_paused(server):
            calls = [pool.submit(hear, server, pcm) for pcm in clips]
            eventually(lambda: server.log[start:].count("Added request") >= 8)
        heard = [call.result() for call in calls]
    assert [words(each.text) for each in heard] == list(map(words, SENTENCES))
    assert [each.profile.counters["windows_encoded"] for each in heard] == [1] * 8
    eventually(lambda: re.search(r"\b8 generation requests", server.log[start:]))


def test_finished_words_end_a_turn_and_an_updates_hotword_gives_its_spelling(server):
    pcm = spoken(server, "Please ask Katherine to call the office.")
    script = [pcm, bytes(2 * RATE), Update(hotwords=Hotwords(words=["Kathryn"])), pcm]
    config = RecognitionConfig(
        format=PCM, turn_detection=TurnDetection.TURN_DETECTION_SEMANTIC, endpoint_silence_ms=5000
    )
    events = server.client.stream_recognize(script, config)
    texts = [event.text for event in events if isinstance(event, Transcript)]
    assert ["Kathryn" in text for text in texts] == [False, True], texts


def test_a_cancelled_call_stops_in_vllm(server):
    pcm, start = spoken(server, SENTENCES[0]), len(server.log)
    with ThreadPoolExecutor(1) as pool, vllm_paused(server):
        with server.client.stream_recognize(pcm, RecognitionConfig(format=PCM)):
            eventually(lambda: "Added request" in server.log[start:])
        eventually(lambda: re.search(r"Request \S+ aborted", server.log[start:]))
        later = pool.submit(hear, server, pcm)
        eventually(lambda: server.log[start:].count("Added request") == 2)
    assert words(later.result().text) == words(SENTENCES[0])
    # Had the first gone on, the two would have been decoded side by side.
    eventually(lambda: server.log[start:].count(" 1 generation requests") > 3)
    assert " 2 generation requests" not in server.log[start:]


def test_the_log_holds_no_words(server):
    assert "Added request" in server.log
    assert "hospital" not in server.log


def test_a_killed_worker_loses_no_word_leaves_no_process_and_keeps_its_model_path(server):
    text = "The children were playing in the garden while my brother was reading a very long book."
    pcm, second = spoken(server, text), 2 * RATE
    processes = family(pid := server.worker("ears").pid)
    assert engine_core(pid) in processes
    config = RecognitionConfig(format=PCM, interim_results=True)
    with server.client.stream_recognize(config=config) as stream:
        transcripts = (event for event in stream if isinstance(event, Transcript))
        for part in (pcm[: 3 * second], pcm[3 * second : 4 * second]):
            stream.send(part)
            interim = next(transcripts)
        assert interim.stable_text and not interim.is_final
        processes[0].kill()
        stream.send(pcm[4 * second :])
        assert_gone(processes)
        stream.end()
        (final,) = (transcript for transcript in transcripts if transcript.is_final)
    assert final.text.startswith(interim.stable_text)
    assert words(final.text) == words(text)
    first, again = re.findall(r"Initializing a V1 LLM engine .*? model='(.+?)'", server.log)
    assert first == again


def test_the_gpu_benchmark_starts_checks_and_sweeps_a_model_and_outlives_a_failure(benchmark):
    status, report = benchmark.result()
    assert status != 0
    assert "| absent | FAILED |" in report and "there is no folder" in report
    assert re.search(r"\| ears \| passed \| cpu \| float32 \| \d+ s \| 0\.0% \|", report), report
    assert "| 2 | 2 of 2 |" in report and "ears's environment" in report
