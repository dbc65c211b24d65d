"""What one client's connections and unfinished messages may take, on each port."""

import asyncio
import json
import resource
import socket
import time
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path

import grpc
import httpx2
import psutil
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest
from grpc_health.v1.health_pb2_grpc import HealthStub
from websockets.frames import Opcode

from antiphon_client import AsyncClient, Client, SegmentEnd, SynthesisConfig, SynthesisStarted
from tests.support.crowding import (
    FORM,
    FORM_HEAD,
    FORM_TAIL,
    MIB,
    frame,
    head,
    raw,
    raw_websocket,
    stalling,
    until_closed,
    upload_head,
    wyoming_line,
)
from tests.support.harness import eventually
from tests.support.http import frames, send, wav, websocket
from tests.support.nodes import DIRECT, health, metric
from tests.support.reloading import limited
from tests.support.scripted import at_work, failing, order, pcm_config, until

RECOGNIZE = "/antiphon/v1/recognize"


async def held(node, condition):
    """Wait until the mebibytes in the budget are so."""
    await asyncio.to_thread(
        eventually, lambda: condition(metric(node, "antiphon_held_bytes") / MIB)
    )


def serves_a_new_client_on_every_port(node):
    with Client(node.address) as client:
        assert client.synthesize("Hi.").audio
    url = f"{node.url}/v1/audio/speech"
    assert httpx2.post(url, json={"input": "Hi."}, trust_env=False, timeout=60).status_code == 200
    with socket.create_connection(("127.0.0.1", node.ports["wyoming"]), 60) as home:
        home.sendall(wyoming_line("describe"))
        assert b'"info"' in home.recv(4096)
    assert health(f"127.0.0.1:{node.ports['health']}") == "SERVING"
    assert metric(node, "antiphon_worker_restarts_total") == 0


@contextmanager
def open_files(node, most):
    before = resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, (most, before[1]))
    try:
        yield
    finally:
        resource.prlimit(node.process.pid, resource.RLIMIT_NOFILE, before)


def test_more_silent_connections_than_descriptors_keep_nobody_out(node):
    with open_files(node, 512), ExitStack() as stack:
        silent = [
            stack.enter_context(socket.create_connection(("127.0.0.1", port), 60))
            for _ in range(110)
            for port in node.ports.values()
        ]
        for oldest in silent[:50]:
            assert oldest.recv(1) == b""
        eventually(lambda: not waiting_to_be_accepted(node))
        serves_a_new_client_on_every_port(node)
        assert metric(node, "antiphon_connections_dismissed_total") > 300
        assert psutil.Process(node.process.pid).num_fds() < 400


def waiting_to_be_accepted(node):
    """The kernel shows a listener's queue as its unread bytes."""
    rows = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:])
    ours = (r for r in rows if r[3] == "0A" and int(r[1][-4:], 16) in node.ports.values())
    return sum(int(row[4].partition(":")[2], 16) for row in ours)


def test_a_watchdog_that_can_open_no_file_kills_no_worker(node):
    with node.client.stream_synthesize() as stream:
        until(SynthesisStarted, stream)
        with open_files(node, 0):
            assert not node.worker("voice").rss_bytes
            stream.send("x" * 25)
            stream.end()
            # The watchdog looks once a second, and this is paced to last for two.
            assert list(node.client.stream_synthesize("x" * 22, SynthesisConfig(max_lead_ms=100)))
    assert [worker.restarts for worker in node.client.get_status().workers] == [0, 0, 0]


async def test_a_connection_with_no_request_and_a_message_that_stops_are_ended(node):
    async def answer(connecting, end=None):
        async with connecting as (reader, _):
            return await (reader.readuntil(end) if end else until_closed(reader))

    async def second_head():
        async with raw(node, "http", head("GET", "/healthz", {})) as (reader, writer):
            await reader.readuntil(b"serving")
            writer.write(b"GET /")
            await until_closed(reader)

    async def stalled_rpc():
        async with stalling(node, MIB) as address, AsyncClient(address) as client:
            with failing("DEADLINE_EXCEEDED", "TIMED_OUT", "stopped arriving"):
                await client.recognize(bytes(4 * MIB), pcm_config())

    with limited(node, first_message_timeout_s=2):
        await asyncio.gather(
            *(answer(raw(node, port)) for port in node.ports),
            answer(raw(node, "http", b"GET / HTTP/1.1\r\nHost: ")),
            second_head(),
            answer(raw(node, "http", upload_head(MIB)), b"stopped arriving"),
            answer(raw_websocket(node, "/v1/realtime", frame(b"x" * 99)[:50]), b"stopped arriving"),
            answer(
                raw(node, "wyoming", wyoming_line("ping"), wyoming_line("ping", payload_length=9)),
                b"stopped arriving",
            ),
            stalled_rpc(),
        )


async def test_declared_sizes_take_no_room_and_chunked_uploads_only_their_own(node):
    clip, all_begun = wav(bytes(1_300_000)), asyncio.Barrier(12)

    async def chunks():
        yield FORM_HEAD + clip
        await all_begun.wait()
        yield FORM_TAIL

    async with AsyncExitStack() as stack:
        line = wyoming_line("audio-chunk", payload_length=32 * MIB)
        for _ in range(8):
            await stack.enter_async_context(raw(node, "http", upload_head(32 * MIB)))
            await stack.enter_async_context(raw(node, "wyoming", line))
        http = httpx2.AsyncClient(base_url=node.url, trust_env=False, timeout=60)
        await stack.enter_async_context(http)
        replies = await asyncio.gather(
            *(
                http.post("/v1/audio/transcriptions", content=chunks(), headers=FORM)
                for _ in range(12)
            )
        )
        assert [reply.status_code for reply in replies] == [200] * 12
        await held(node, lambda mib: mib < 5)


async def test_unfinished_messages_count_on_every_port_and_are_given_back(node):
    line = wyoming_line("audio-chunk", payload_length=9 * MIB)
    fragments = (
        frame(bytes(MIB), Opcode.BINARY, fin=False),
        frame(bytes(MIB), Opcode.CONT, fin=False),
    )
    await held(node, lambda mib: mib < 2)
    async with AsyncExitStack() as stack:
        for total, connecting in [
            (8, raw(node, "http", upload_head(9 * MIB), bytes(8 * MIB))),
            (16, raw(node, "wyoming", line, bytes(4 * MIB))),
            (24, raw_websocket(node, RECOGNIZE, frame(bytes(9 * MIB), Opcode.BINARY)[: 8 * MIB])),
            (32, raw_websocket(node, "/v1/realtime", fragments[0], fragments[1] * 7)),
        ]:
            await stack.enter_async_context(connecting)
            await held(node, lambda mib, total=total: total <= mib < total + 4)
        address = await stack.enter_async_context(stalling(node, 8 * MIB))
        client = await stack.enter_async_context(AsyncClient(address))
        call = asyncio.create_task(client.recognize(bytes(9 * MIB), pcm_config()))
        await held(node, lambda mib: 40 <= mib < 44)
        call.cancel()
    await held(node, lambda mib: mib < 2)


async def test_unfinished_frames_past_the_budget_are_refused_and_others_are_served(node):
    unfinished = frame(bytes(15 * MIB), Opcode.BINARY)[:-1]
    async with AsyncExitStack() as stack:
        sockets = [
            await stack.enter_async_context(raw_websocket(node, RECOGNIZE, unfinished))
            for _ in range(8)
        ]
        told = [asyncio.create_task(reader.readuntil(b"max_held_bytes")) for reader, _ in sockets]
        for _, refusal in zip(range(5), asyncio.as_completed(told), strict=False):
            assert b"OVERLOADED" in await refusal
        assert metric(node, "antiphon_held_bytes") < 50 * MIB
        await asyncio.to_thread(serves_a_new_client_on_every_port, node)
        for task in told:
            task.cancel()
        await asyncio.gather(*told, return_exceptions=True)


async def test_a_socket_that_was_refused_gets_nothing_buffered(node):
    unfinished = frame(bytes(15 * MIB), Opcode.BINARY)[:-1]
    await held(node, lambda mib: mib < 2)
    async with raw_websocket(node, RECOGNIZE, frame(b"{")) as (reader, writer):
        await reader.readuntil(b"INVALID_EVENT")
        before = psutil.Process(node.process.pid).memory_info().rss
        writer.write(unfinished)
        await until_closed(reader)
    assert psutil.Process(node.process.pid).memory_info().rss - before < 8 * MIB


def test_health_which_needs_no_token_takes_no_large_message(node):
    for port in ("grpc", "health"):
        options = [*DIRECT, ("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(f"127.0.0.1:{node.ports[port]}", options) as channel:
            with pytest.raises(grpc.RpcError) as caught:
                HealthStub(channel).Check(HealthCheckRequest(service="x" * 8 * MIB))
            assert caught.value.code() is grpc.StatusCode.UNAVAILABLE


def test_a_realtime_session_is_counted_and_keeps_no_large_setting(node):
    def update(**settings):
        send(socket, {"type": "session.update", "session": {"audio": {"input": settings}}})
        return json.loads(socket.recv(60))

    eventually(lambda: metric(node, "antiphon_held_bytes") < 2 * MIB)
    with websocket(node, "/v1/realtime") as socket:
        frames(socket, "session.created")
        for value in ([[]] * 30_000, "x" * 2 * MIB):
            assert update(noise_reduction={"type": value})["error"]["reason"] == "LIMIT_EXCEEDED"
        assert update(noise_reduction={"type": "x" * 900_000})["type"] == "session.updated"
        assert metric(node, "antiphon_held_bytes") < 2 * MIB
        assert update(transcription={"delay": "x" * 900_000})["type"] == "session.updated"
        assert metric(node, "antiphon_held_bytes") > 2 * MIB


def test_the_longest_idle_stream_gives_way_at_max_streams_and_one_at_work_does_not(node):
    def admitted():
        reply = node.http.post("/v1/audio/speech", json={"input": "Hi.", "model": "pair"})
        return reply.status_code == 200

    config = SynthesisConfig(model="pair")
    with node.client.stream_synthesize(config=config) as older:
        until(SynthesisStarted, older)
        with node.client.stream_synthesize(config=config) as newer:
            until(SynthesisStarted, newer)
            eventually(admitted)
            with failing("DEADLINE_EXCEEDED", "TIMED_OUT", "idle longest"):
                list(older)
            newer.send("Hi.")
            newer.end()
            assert list(newer)[-1].audio_seconds
    with (
        at_work(node.client, config),
        at_work(node.client, config),
        failing("RESOURCE_EXHAUSTED", "OVERLOADED", "max_streams"),
    ):
        node.client.synthesize("Hi.", config)


def test_a_session_with_no_audio_gives_way_when_connections_run_out(node):
    with (
        websocket(node, "/v1/realtime") as session,
        at_work(node.client, SynthesisConfig()),
        limited(node, max_connections=2),
    ):
        frames(session, "session.created")

        def admitted():
            try:
                return httpx2.get(f"{node.url}/healthz", trust_env=False).status_code == 200
            except httpx2.TransportError:
                return False

        eventually(admitted)
        assert "idle longest" in frames(session)[-1]["error"]["message"]


def test_the_budget_is_in_the_ledger(node):
    (entry,) = (entry for entry in node.client.get_status().ledger if entry.resource == "callers")
    assert entry.reserved_bytes == 64 * MIB


@pytest.mark.parametrize("priority", ["PRIORITY_BATCH", "PRIORITY_REALTIME"])
def test_only_a_realtime_calls_gaps_are_counted(node, priority):
    before = metric(node, "antiphon_playback_gaps_total")
    with node.client.stream_synthesize("A!\n\nWAIT", SynthesisConfig(priority=priority)) as stream:
        until(SegmentEnd, stream)
        eventually(lambda: node.worker("voice").active)
        time.sleep(0.3)  # longer than the first segment plays for
        go = order(node.folder, "voice", "always-go")
        assert list(stream)[-1].counters["playback_gaps"]
    go.unlink()
    counted = metric(node, "antiphon_playback_gaps_total") > before
    assert counted == (priority == "PRIORITY_REALTIME")
