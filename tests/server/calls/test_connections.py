"""Callers that ping, cancel and go away."""

import asyncio
import threading

import grpc
import psutil

from antiphon.v1.operations_pb2 import REQUEST_STATE_CANCELLED, REQUEST_STATE_QUEUED
from antiphon.v1.synthesis_pb2 import StreamSynthesizeRequest
from antiphon.v1.synthesis_pb2_grpc import SynthesisServiceStub
from antiphon_client import Priority, SegmentStart, SynthesisConfig
from tests.support.cancelling import cancel_streams
from tests.support.harness import eventually
from tests.support.scripted import at_work, until


def test_a_client_that_pings_often_is_not_sent_away(node):
    options = [("grpc.keepalive_time_ms", 100), ("grpc.http2.max_pings_without_data", 0)]
    done = threading.Event()

    def quiet():
        yield StreamSynthesizeRequest(config=SynthesisConfig())
        done.wait()

    with grpc.insecure_channel(node.address, options) as channel:
        responses = SynthesisServiceStub(channel).StreamSynthesize(quiet())
        kinds = [next(responses).WhichOneof("event") for _ in range(3)]
        done.set()
    assert kinds == ["started", "heartbeat", "heartbeat"]


def test_a_call_cancelled_while_queued_never_runs(node, client):
    slow = SynthesisConfig(model="slow")
    config = SynthesisConfig(model="slow", request_id="queued", priority=Priority.PRIORITY_BATCH)
    with at_work(client, slow), at_work(client, slow), at_work(client, slow):
        with client.stream_synthesize("Never.", config):
            eventually(lambda: node.worker("slow").queued)
        eventually(lambda: client.get_request("queued").state == REQUEST_STATE_CANCELLED)
        assert node.worker("slow").queued == 0
    assert client.get_request("queued").transitions[-2].state == REQUEST_STATE_QUEUED


def test_a_call_cancelled_in_prefill_takes_no_further_step(node, client):
    client.synthesize("Hi.")
    before = node.worker("fast").steps
    with client.stream_synthesize("SLOW-prefill-1000, and much more") as stream:
        until(SegmentStart, stream)
        eventually(lambda: node.worker("fast").steps > before)
    client.synthesize("Hi.")
    assert node.worker("fast").steps == before + 1 + 2


def test_cancelled_streams_leave_no_descriptor_thread_or_slot(node, client):
    coordinator = psutil.Process(node.process.pid)
    asyncio.run(cancel_streams(node.address, 20))  # its connection may stay open
    before = coordinator.num_fds(), coordinator.num_threads()
    asyncio.run(cancel_streams(node.address, 200))
    eventually(lambda: coordinator.num_fds() <= before[0])
    eventually(lambda: not any(w.active or w.queued for w in client.get_status().workers))
    assert coordinator.num_threads() <= before[1] + 10  # pools may still be filling
    assert "Traceback" not in node.log.replace("] Traceback", "")
