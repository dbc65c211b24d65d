import queue
import time
from contextlib import ExitStack

import grpc
import pytest

from antiphon.v1.operations_pb2 import REQUEST_STATE_FAILED
from antiphon.v1.synthesis_pb2 import StreamSynthesizeRequest
from antiphon.v1.synthesis_pb2_grpc import SynthesisServiceStub
from antiphon_client import (
    Finalize,
    Finalized,
    Priority,
    SegmentStart,
    SynthesisAudio,
    SynthesisConfig,
    SynthesisStarted,
    Transcript,
)
from tests.support.harness import eventually
from tests.support.reloading import limited
from tests.support.scripted import (
    at_work,
    audio_of,
    expected_pcm,
    failing,
    model,
    of,
    pcm_config,
    scripted_server,
    speech,
    until,
)

CHAPTER = "This sentence is only here to take a while. " * 400


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    tables = [
        model("one", capacity=1, queue=1, max_streams=20, options={"decode_ms": 1}),
        model("pair", capacity=2, replicas=2),
        model("ears", "scripted-asr", capacity=1, replicas=2),
        model("timed", request_timeout_s=0.5),
    ]
    with scripted_server(tmp_path_factory.mktemp("load"), *tables) as server:
        yield server


@pytest.fixture
def client(node):
    yield node.client
    eventually(lambda: not any(w.active or w.queued for w in node.client.get_status().workers))


def test_overload_is_refused_in_a_way_that_can_be_retried(client):
    with at_work(client, None), failing("RESOURCE_EXHAUSTED", "OVERLOADED", "retry") as caught:
        next(client.stream_synthesize("Hi."))
    assert caught.value.retry_after_ms == 500


def test_a_batch_call_waits_past_the_realtime_limit_and_reports_the_queue(node, client):
    batch = SynthesisConfig(priority=Priority.PRIORITY_BATCH)
    with at_work(client, None):
        first = client.stream_synthesize("Hi.", batch)
        eventually(lambda: node.worker("one").queued == 1)
        second = client.stream_synthesize("Hi.", batch)
        with failing("RESOURCE_EXHAUSTED", "OVERLOADED"):
            next(client.stream_synthesize("Hi."))
        eventually(lambda: node.worker("one").queued == 2)
    assert list(first)[-1].counters["queue_depth"] == 0
    assert list(second)[-1].counters["queue_depth"] >= 1


def test_a_realtime_call_takes_the_slot_of_a_batch_call_which_then_resumes(client):
    config = SynthesisConfig(priority=Priority.PRIORITY_BATCH, seed=3)
    with client.stream_synthesize("x" * 250, config) as batch:
        events = until(SynthesisAudio, batch)
        assert list(client.stream_synthesize("Hi."))[-1].counters["max_batch_size"] == 1
        events += batch
    assert audio_of(events) == expected_pcm(3, 250)
    assert events[-1].counters["slot_waits"] >= 1


def test_idle_streams_hold_no_slot_up_to_max_streams_and_all_may_wake(client):
    with ExitStack() as stack:
        streams = [stack.enter_context(client.stream_synthesize()) for _ in range(20)]
        for stream in streams:
            until(SynthesisStarted, stream)
        for stream in streams:
            stream.send("Hello.")
            stream.end()
        assert {list(stream)[-1].counters["max_batch_size"] for stream in streams} == {1}


def test_calls_spread_over_replicas_and_share_steps_on_each(node, client):
    pair = SynthesisConfig(model="pair", request_id="")
    with ExitStack() as stack:
        for count in range(1, 4):
            stack.enter_context(at_work(client, pair))
            loads = sorted(node.worker("pair", replica).active for replica in (0, 1))
            assert loads == [count // 2, (count + 1) // 2]
        assert client.synthesize("Hello there.", pair).profile.counters["max_batch_size"] == 2


def test_a_waking_listener_moves_to_a_replica_that_has_room(node, client):
    def loads():
        return [node.worker("ears", replica).active for replica in (0, 1)]

    with client.stream_recognize(config=pcm_config()) as first:
        first.send(speech(0))
        first.send(Finalize())
        until(Finalized, first)
        eventually(lambda: loads() == [0, 0])
        silence = (time.sleep(0.1) or bytes(3200) for _ in range(600))
        with client.stream_recognize(silence, pcm_config()):
            eventually(lambda: loads() == [1, 0])
            first.send(speech(0))
            eventually(lambda: loads() == [1, 1])
            first.end()
            assert [final.utterance for final in of(Transcript, first)] == [1]


def test_a_stalled_reader_is_paused_then_reclaimed(node, client):
    config = SynthesisConfig(request_id="stalled")
    with limited(node, stall_timeout_s=3), client.stream_synthesize(CHAPTER, config) as stream:
        until(SynthesisAudio, stream)
        eventually(lambda: node.worker("one").active == 0)
        assert audio_of(client.stream_synthesize("Others are unaffected."))
        eventually(lambda: client.get_request("stalled").state == REQUEST_STATE_FAILED)
        request = client.get_request("stalled")
        assert request.error_reason == "READER_STALLED"
        assert request.profile.counters["tokens"] < 2000  # of the chapter's 13,600
        with failing("DEADLINE_EXCEEDED", "READER_STALLED"):
            list(stream)


def test_a_reader_that_pauses_loses_nothing(node, client):
    with client.stream_synthesize("y" * 290 + ". " + "Z" * 290, SynthesisConfig(seed=4)) as stream:
        events = until(SegmentStart, stream)
        eventually(lambda: node.worker("one").active == 0)
        events += stream
    assert audio_of(events) == expected_pcm(4, 290, 290)


def test_the_servers_own_timeout_ends_a_call(client):
    with failing("DEADLINE_EXCEEDED", "TIMED_OUT"):
        client.synthesize("WAIT", SynthesisConfig(model="timed"))


def test_a_stream_must_send_its_config_soon(node):
    with grpc.insecure_channel(node.address) as channel:
        stub, requests = SynthesisServiceStub(channel), queue.SimpleQueue()
        # The connection has a time limit too, until its first call.
        list(stub.StreamSynthesize(iter([StreamSynthesizeRequest(config={})])))
        with limited(node, first_message_timeout_s=0.1), pytest.raises(grpc.RpcError) as caught:
            next(stub.StreamSynthesize(iter(requests.get, None)))
        requests.put(None)
    assert "no config arrived" in caught.value.details()


def test_capacity_is_measured_at_warm_up(tmp_path):
    tables = [
        model("quick", capacity=None, options={"decode_ms": 20, "max_batch": 1}),
        model("slow", capacity=None, options={"decode_ms": 150, "max_batch": 2}),
    ]
    with scripted_server(tmp_path, *tables) as server:
        assert [m.realtime for m in server.client.list_models()] == [True, False]
        assert 1 < server.worker("quick").capacity <= 4  # it is 5 times real time at best
        assert server.worker("slow").capacity == 2
