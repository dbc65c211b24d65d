import queue
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from faster_whisper import decode_audio

from antiphon_workers.models.clip import spoken_clip
from antiphon_workers.recognition.detection.endpointing import WINDOW
from antiphon_workers.recognition.detection.forgetting import judge_forgetfully
from antiphon_workers.recognition.detection.scanner import ROUND_WINDOWS, scan_round
from antiphon_workers.recognition.detection.voice_activity import (
    PRIMING_WINDOWS,
    SHA256,
    VoiceActivity,
)
from antiphon_workers.recognition.task import RecognitionTask
from antiphon_workers.runtime.engine import EngineContext, EngineDeadError, SetupError
from antiphon_workers.runtime.recognition import Hypothesis
from tests.workers.recognition.calls import listen, opening, silence
from tests.workers.recognition.tones import ToneEngine, Worker, judge, make_task, speech

CLIP = spoken_clip()[: 70 * WINDOW]


class Parrot(ToneEngine):
    text = "hello"

    def answer(self, query):
        return Hypothesis(self.text, "en")


def test_it_agrees_with_the_published_model():
    from faster_whisper.vad import get_vad_model

    audio = np.concatenate([CLIP, np.zeros(20 * WINDOW, np.float32)])
    [ours] = VoiceActivity().judge([(audio, b"")])
    theirs = get_vad_model()(np.pad(audio, (PRIMING_WINDOWS * WINDOW, 0)))[PRIMING_WINDOWS:]
    assert ours.probabilities == pytest.approx(theirs, abs=1e-3)
    assert max(ours.probabilities) > 0.9 and ours.probabilities[-1] < 0.1


def test_neither_batch_mates_nor_message_sizes_change_a_verdict():
    detector = VoiceActivity()
    [whole] = detector.judge([(CLIP, b"")])
    _, first = detector.judge([(CLIP[::-1], b""), (CLIP[: 9 * WINDOW], b"")])
    rest, _ = detector.judge([(CLIP[9 * WINDOW :], first.memory), (CLIP[:WINDOW], b"")])
    assert first.probabilities + rest.probabilities == pytest.approx(whole.probabilities, abs=1e-5)


@pytest.mark.parametrize("windows_each", [1, 7, 32])
def test_a_quiet_voice_after_a_loud_one_is_noticed_whatever_the_message_sizes(corpus, windows_each):
    detector = VoiceActivity()
    audio = decode_audio(str(corpus / "field" / "quiet-second-speaker.flac"))[: 220 * WINDOW]
    [adapted] = detector.judge([(audio, b"")])
    [whole] = judge_forgetfully(detector.judge, [(audio, b"")])
    assert np.mean(whole.probabilities[-40:]) > 0.5 > 0.1 > np.mean(adapted.probabilities[-40:])

    probabilities, memory = [], b""
    for start in range(0, len(audio), windows_each * WINDOW):
        piece = audio[start : start + windows_each * WINDOW]
        _, verdict = judge_forgetfully(detector.judge, [(CLIP[:WINDOW], b""), (piece, memory)])
        probabilities, memory = probabilities + verdict.probabilities, verdict.memory
    assert probabilities == pytest.approx(whole.probabilities, abs=1e-4)


def test_a_changed_model_file_is_refused_before_it_is_parsed(tmp_path):
    path = tmp_path / "silero.onnx"
    path.write_bytes(b"something else")
    with pytest.raises(SetupError, match=f"silero.onnx has SHA-256 .*, not {SHA256}"):
        VoiceActivity(path)


def test_a_minute_sent_at_once_does_not_hold_up_a_live_stream():
    worker, sizes = Worker(), []

    def counting(channels):
        sizes.append([len(audio) // WINDOW for audio, _ in channels])
        return judge(channels)

    bulk, live = worker.call(), worker.call()
    bulk.job.receive(listen(silence(60)))
    live.job.receive(listen(speech(1)))
    assert scan_round(counting, [bulk.job, live.job]) == [bulk.job]
    assert sizes == [[ROUND_WINDOWS, 9]]
    assert live.results("speech_started")


def test_speech_is_announced_and_the_loop_woken_while_the_loop_does_nothing():
    events, wakes = queue.Queue(), queue.Queue()
    job = make_task(Parrot()).open(1, opening(), events.put, lambda: wakes.put(None))
    job.receive(listen(np.concatenate([CLIP, silence(1)])))
    event = events.get(timeout=60)
    assert event.heard.results[0].HasField("speech_started")
    assert [span.stage for span in event.trace.spans] == ["prepare"]
    wakes.get(timeout=60)
    assert job.claim() is not None


def test_warm_up_measures_capacity_only_when_asked_and_frees_its_utterances():
    engine = Parrot(max_batch=4)
    task = make_task(engine)
    assert task.warm_up(measure_capacity=False).capacity == 0
    assert task.warm_up(measure_capacity=True).capacity >= 1
    assert not engine.live


@pytest.mark.parametrize(("short_seconds", "clips"), [(0, 1), (8, 2)])
def test_capacity_counts_the_context_that_an_utterance_is_heard_in(short_seconds, clips):
    engine = Parrot(short_seconds=short_seconds)
    make_task(engine).warm_up(measure_capacity=True)
    assert len(engine.queries[-1].audio) == clips * len(spoken_clip())


def test_warm_up_fails_if_the_model_hears_no_words():
    engine = Parrot()
    engine.text = "..."
    with pytest.raises(EngineDeadError, match="heard no words"):
        make_task(engine).warm_up(measure_capacity=False)


@pytest.mark.parametrize(("device", "realtime"), [("cpu", False), ("cuda:0", True)])
def test_warm_up_does_not_hold_a_gpus_first_query_against_it(monkeypatch, device, realtime):
    engine, clock = Parrot(), mock.Mock(return_value=0.0)
    step = engine.step

    def slow_at_first(batch):
        clock.return_value = max(clock.return_value, 60) + 0.01
        return step(batch)

    engine.step = slow_at_first
    monkeypatch.setattr("time.perf_counter", clock)
    task = RecognitionTask(engine, EngineContext(Path(), {}, {}, 1, Path(), device))
    assert task.warm_up(measure_capacity=False).realtime == realtime
