"""The relay counts each RPC's messages, however HTTP/2 frames them and TCP cuts those."""

import asyncio
import re
import time
from pathlib import Path
from unittest.mock import Mock

import grpc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from antiphon.v1.recognition_pb2 import RecognizeRequest
from antiphon.v1.recognition_pb2_grpc import RecognitionServiceStub
from antiphon_server.config import Limits
from antiphon_server.frontends.grpc import http2
from antiphon_server.frontends.grpc.inflow import Inflows
from antiphon_server.frontends.grpc.relay import Relay
from antiphon_server.ports.connections import Connections
from antiphon_server.ports.intake import Intake
from tests.support.crowding import MIB, raw, until_closed
from tests.support.nodes import DIRECT
from tests.support.reloading import limited
from tests.support.scripted import pcm_config

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


def frame(kind, flags, stream, payload):
    return http2.Frame(kind, flags, stream, len(payload)).head() + payload


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=4),
    st.integers(1, 30),
    st.none() | st.integers(0, 12),
    st.integers(1, 50),
)
def test_every_byte_is_passed_on_and_counted_until_it_is_taken(sizes, per_frame, padding, per_read):
    messages = b"".join(b"\0" + size.to_bytes(4) + b"\1" * size for size in sizes)
    data = b"".join(
        frame(http2.DATA, 0, 1, piece)
        if padding is None
        else frame(http2.DATA, http2.PADDED, 1, bytes([padding]) + piece + bytes(padding))
        for piece in pieces(messages, per_frame)
    )
    opening = PREFACE + frame(http2.HEADERS, 0, 1, b"ab")

    async def check():
        intake, inflows = Intake(lambda: 1 << 30, Limits), Inflows()
        relay = Relay(await Connections(intake, lambda: 10).admit(1, 0), "", inflows)
        relay._server = server = Mock(is_closing=lambda: False)
        relay.connection_made(Mock())
        sent = opening + frame(http2.CONTINUATION, http2.END_HEADERS, 1, b"c") + data
        for piece in pieces(sent, per_read):
            relay.data_received(piece)
        (inflow,) = inflows.values()
        tag = http2.last_header(1, "antiphon-inflow", inflow.key)
        passed = b"".join(call.args[0] for call in server.write.call_args_list)
        assert passed == opening + frame(http2.CONTINUATION, 0, 1, b"c") + tag + data
        assert inflows.find([("antiphon-inflow", "forged"), ("antiphon-inflow", inflow.key)])
        assert not intake.arriving
        for size in sizes:
            before = intake.held_bytes
            inflow.take()
            assert before - intake.held_bytes == 5 + size
        for piece in pieces(frame(http2.HEADERS, http2.END_STREAM, 1, b"status"), per_read):
            relay.respond(piece)
        assert not inflows and intake.held_bytes == 0

    asyncio.run(check())


async def test_a_compressed_message_counts_as_inflated_and_is_withheld_if_refused(node):
    async def recognize(size_bytes):
        request = RecognizeRequest(config=pcm_config(), audio=bytes(size_bytes))
        return await stub.Recognize(request, compression=grpc.Compression.Gzip)

    async with grpc.aio.insecure_channel(node.address, DIRECT) as channel:
        stub = RecognitionServiceStub(channel)
        peak = Path(f"/proc/{node.process.pid}/status")
        Path(f"/proc/{node.process.pid}/clear_refs").write_text("5")  # resets the peak
        before_kib = int(re.search(r"VmHWM:\s+(\d+)", peak.read_text())[1])
        with pytest.raises(grpc.RpcError) as caught:
            await recognize(130 * MIB)
        assert "inflates to over" in caught.value.details()
        assert int(re.search(r"VmHWM:\s+(\d+)", peak.read_text())[1]) - before_kib < 50 << 10
        assert (await recognize(3200)).profile.audio_seconds == 0.1


async def test_a_channel_that_is_closed_is_told_first_so_that_its_next_call_is_retried(node):
    with limited(node, first_message_timeout_s=1):
        async with raw(node, "grpc", PREFACE + frame(4, 0, 0, b"")) as (reader, _):
            assert http2.goaway(0) in await until_closed(reader)


async def test_an_upload_that_keeps_arriving_is_not_idle_and_a_drain_waits_for_a_reply(monkeypatch):
    table = Connections(Intake(lambda: 1 << 30, Limits), lambda: 10)
    relay = Relay(connection := await table.admit(1, 0), "", inflows := Inflows())
    relay._server = Mock(is_closing=lambda: False)
    relay.connection_made(Mock())
    relay.data_received(PREFACE + frame(http2.HEADERS, http2.END_HEADERS, 1, b"a"))
    later = time.monotonic() + 5
    monkeypatch.setattr(time, "monotonic", lambda: later)
    relay.data_received(frame(http2.DATA, 0, 1, b"\0\0\1\0\0"))
    assert connection.idle_since() == later

    next(iter(inflows.values())).reply(MIB)
    assert table.deliveries
    relay.pause_writing()
    relay.respond(frame(http2.HEADERS, http2.END_STREAM, 1, b"status"))
    assert table.deliveries
    relay.resume_writing()
    assert not table.deliveries
