import os
import re
import signal

import pytest

from antiphon.v1.operations_pb2 import WORKER_STATE_READY
from antiphon_client import (
    Clear,
    Cleared,
    Finalize,
    Finalized,
    SegmentEnd,
    SpeechStarted,
    SynthesisAudio,
    SynthesisConfig,
    Transcript,
)
from tests.support.harness import eventually
from tests.support.scripted import (
    at_work,
    audio_of,
    expected_pcm,
    failing,
    model,
    of,
    order,
    pcm_config,
    ready_again,
    scripted_server,
    speech,
    until,
)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    watchful = {"liveness_timeout_s": 2, "step_timeout_s": 2}
    tables = [
        model("main", options={"decode_ms": 2}),
        model("watched", options={"decode_ms": 2}, **watchful),
        model("random", options={"decode_ms": 2, "deterministic": False}),
        model("pair", options={"decode_ms": 2}, replicas=2),
        model("stubborn", options={"interruptible": False, "max_batch": 1}, capacity=2),
        model("ears", "scripted-asr"),
    ]
    with scripted_server(tmp_path_factory.mktemp("recovery"), *tables) as server:
        yield server


@pytest.fixture
def client(node):
    def at_rest():
        workers = node.client.get_status().workers
        return all(w.state == WORKER_STATE_READY and not w.active for w in workers)

    yield node.client
    eventually(at_rest)


def long_stream(client, name):
    """Two segments, paced so that the first is still being made after its first audio."""
    config = SynthesisConfig(model=name, seed=7)
    return client.stream_synthesize("x" * 290 + ". Bye.", config)


FAULTS = {
    "kill": ("SIGKILL", lambda node, pid: os.kill(pid, signal.SIGKILL)),
    "freeze": ("liveness_timeout_s", lambda node, pid: os.kill(pid, signal.SIGSTOP)),
    "hang": ("step_timeout_s", lambda node, pid: order(node.folder, "watched", "hang")),
    "garbage": ("not audio", lambda node, pid: order(node.folder, "main", "garbage")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_mid_segment_changes_no_sample(node, client, fault):
    cause, strike = FAULTS[fault]
    name = "watched" if "timeout" in cause else "main"
    before = node.worker(name)
    with long_stream(client, name) as stream:
        events = until(SynthesisAudio, stream)
        strike(node, before.pid)
        events += stream
    assert audio_of(events) == expected_pcm(7, 290, 3)
    assert events[-1].counters["workers_lost"] == 1
    assert of(SegmentEnd, events)[1].normalized_text.endswith("carry=b'+'")
    after = ready_again(node, name, before.restarts + 1)
    assert cause in after.last_error and after.pid != before.pid
    if fault == "hang":
        assert re.search(r"Stack \(most recent call first\):\n.* in hang\n", node.log)


def test_a_stream_moves_to_another_replica(node, client):
    with long_stream(client, "pair") as stream:
        events = until(SynthesisAudio, stream)
        broken = order(node.folder, "pair", "always-hang-in-load")
        os.kill(node.worker("pair", 0).pid, signal.SIGKILL)
        events += stream
    assert audio_of(events) == expected_pcm(7, 290, 3)
    assert events[-1].counters["workers_lost"] == 1
    hung_pid = eventually(lambda: node.worker("pair", 0).pid)
    broken.unlink()
    os.kill(hung_pid, signal.SIGKILL)


def test_a_repeat_that_differs_is_not_passed_off_as_the_same(node, client):
    with long_stream(client, "main") as stream:
        until(SynthesisAudio, stream)
        os.kill(pid := node.worker("main").pid, signal.SIGSTOP)
        drift = order(node.folder, "main", "always-drift")
        os.kill(pid, signal.SIGKILL)
        with failing("UNAVAILABLE", "WORKER_LOST", "did not repeat"):
            list(stream)
    drift.unlink()


def test_other_models_are_retried_only_before_a_segments_first_audio(node, client):
    order(node.folder, "random", "crash")
    assert client.synthesize("Hi.", SynthesisConfig(model="random", seed=1)).audio == expected_pcm(
        1, 2
    )
    with long_stream(client, "random") as stream:
        until(SynthesisAudio, stream)
        order(node.folder, "random", "crash")
        with failing("UNAVAILABLE", "WORKER_LOST", "can't repeat"):
            list(stream)


def test_audio_that_was_made_but_not_sent_is_made_again_on_any_model(node, client):
    config = SynthesisConfig(model="random", seed=1, max_lead_ms=200, request_id="ahead")
    with client.stream_synthesize("X" * 30 + "! " + "Y" * 70, config) as stream:
        eventually(lambda: client.get_request("ahead").profile.counters["tokens"] > 30)
        os.kill(node.worker("random").pid, signal.SIGKILL)
        assert audio_of(stream) == expected_pcm(1, 30, 70)


def test_a_poison_request_fails_alone(node, client):
    before = node.worker("main").restarts
    with at_work(client, SynthesisConfig(seed=2)) as bystander:
        with failing("INTERNAL", "POISON_REQUEST"):
            client.synthesize("CRASH")
        go = order(node.folder, "main", "always-go")
        assert audio_of(bystander) == expected_pcm(2, 4)
    go.unlink()
    assert node.worker("main").restarts == before + 3


@pytest.mark.parametrize("how", ["cancel", "clear"])
def test_a_step_that_cannot_be_interrupted_is_cancelled_by_replacing_its_worker(node, client, how):
    before, config = node.worker("stubborn"), SynthesisConfig(model="stubborn", seed=3)
    hang = order(node.folder, "stubborn", "hang")
    with client.stream_synthesize(config=config) as stuck:
        stuck.send("Stuck. And")
        eventually(lambda: not hang.exists())
        with client.stream_synthesize("Queued.", config) as queued:
            eventually(lambda: node.worker("stubborn").active == 2)
            if how == "cancel":
                stuck.cancel()
            else:
                stuck.send(Clear())
                assert not audio_of(until(Cleared, stuck))
            assert audio_of(queued) == expected_pcm(3, 6)
    assert node.worker("stubborn").restarts == before.restarts + 1


def test_a_worker_that_outgrows_its_reservation_is_replaced(node, client):
    before = node.worker("main").restarts
    client.synthesize("LEAK")
    assert "past its reservation of 256.0MiB" in ready_again(node, "main", before + 1).last_error


def test_recognition_resumes_with_nothing_lost_or_doubled(node, client):
    def transcribe(disturb):
        with client.stream_recognize(config=pcm_config(interim_results=True)) as stream:
            stream.send(speech(1, 0))
            events = until(SpeechStarted, stream) + until(SpeechStarted, stream)
            disturb()
            for item in (Finalize(id="a"), speech(1), Finalize(id="b"), speech(0)):
                stream.send(item)
            stream.end()
            events += stream
        kept = [
            e
            for e in of(SpeechStarted | Transcript | Finalized, events)
            if getattr(e, "is_final", True)
        ]
        return sorted(map(str, kept)), events[-1].counters["workers_lost"]

    undisturbed, _ = transcribe(lambda: None)
    assert transcribe(lambda: order(node.folder, "ears", "crash")) == (undisturbed, 1)
