"""A minute of every kind of greedy client at once, beside a well-behaved one on each port.

python -m benchmarks.crowd [--seconds N]

It starts the default models on loopback, with tokens and a hard limit of 1,024 open files.
"""

import argparse
import asyncio
import json
import multiprocessing
import resource
import socket
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from multiprocessing.synchronize import Event
from pathlib import Path
from types import SimpleNamespace

import httpx2
import psutil
import uvloop
from websockets.frames import Opcode

from antiphon_client import AntiphonError, AsyncClient, Client, Credentials, SynthesisConfig
from antiphon_server.config import Limits
from antiphon_server.supervision import linux
from antiphon_server.supervision.event_loop import EventLoop
from benchmarks.isolation import stated_bound
from benchmarks.report import Row, report
from tests.support import crowding
from tests.support.crowding import MIB, frame, raw, raw_websocket, until_closed, wyoming_line
from tests.support.harness import serve
from tests.support.http import END, audio_in, frames, send, wav, websocket
from tests.support.nodes import health, metric
from tests.support.scripted import pcm_config, speech

TOKEN = Credentials(token="crowd")
BEARER = {"authorization": "Bearer crowd"}
OPEN_FILES = 1024
SETTLING_S = 3
# With a measured capacity, a slow machine would refuse calls whatever the ports did.
MODELS = "".join(f'[models.{m}]\nengine = "{m}"\ncapacity = 8\n' for m in ("piper", "whisper"))


async def greedy(server, seconds: float, begun: Event) -> None:
    """Each client starts again a second after it is sent away."""
    unfinished = frame(bytes(15 * MIB), Opcode.BINARY)[:-1]
    lists = b"[" + b"[]," * (5 * MIB) + b"[]]"
    update = b'{"type":"session.update","session":{"audio":{"input":{"noise_reduction":{"a":%s}}}}}'
    lists, update, recording = frame(lists), frame(update % lists), bytes(60 * MIB)
    looping = {"! A" * 33 + "b": "x", "!": "y"}

    async def stay(connect, *arguments, **options):
        async with connect(server, *arguments, **options) as (reader, _):
            await until_closed(reader)

    async def trickle():
        async with raw(server, "http", crowding.upload_head(64 * MIB, BEARER)) as (reader, writer):
            while not reader.at_eof():
                await asyncio.sleep(20)
                writer.write(b"\0")

    async def describe():
        async with raw(server, "wyoming", wyoming_line("describe") * 10_000) as (reader, writer):
            writer.write_eof()
            while await reader.read(1 << 16):
                pass

    async def stall():
        async with crowding.stalling(server, 50 * MIB) as to, AsyncClient(to, TOKEN) as own:
            await own.recognize(recording, pcm_config())

    async def say(text, **config):
        async for _ in client.stream_synthesize(text, SynthesisConfig(**config)):
            pass

    async def again(act):
        while True:
            with suppress(OSError, EOFError, RuntimeError, AntiphonError):
                await act()
            await asyncio.sleep(1)

    recognize, socket_with_token = "/antiphon/v1/recognize", partial(raw_websocket, headers=BEARER)
    counts = [
        (1100, partial(stay, raw, "http")),
        *((50, partial(stay, raw, port)) for port in ("grpc", "wyoming", "health", "metrics")),
        (1, partial(say, "⊉" * 300, word_times=True)),
        (1, partial(say, "987654321987 " * 23)),
        (2, partial(stay, socket_with_token, "/v1/realtime", update)),
        (60, partial(stay, socket_with_token, recognize, unfinished)),
        (2, partial(stay, raw_websocket, recognize, unfinished)),
        (8, trickle),
        (4, partial(stay, raw, "wyoming", wyoming_line("audio-chunk", payload_length=64 * MIB))),
        (2, stall),
        (1, partial(stay, socket_with_token, recognize, lists)),
        (1, describe),
        (1, partial(say, "! A" * 333, pronunciations=looping)),
    ]
    async with AsyncClient(server.address, TOKEN) as client:
        with suppress(TimeoutError):
            async with asyncio.timeout(SETTLING_S + seconds), asyncio.TaskGroup() as group:
                for _ in range(256):  # idle streams, as many as max_streams
                    group.create_task(again(partial(say, None)))
                await asyncio.sleep(SETTLING_S)
                begun.set()
                for count, act in counts:
                    for _ in range(count):
                        group.create_task(again(act))


def crowd(server, seconds: float, begun: Event) -> None:
    linux.allow_most_open_files()
    uvloop.run(greedy(server, seconds, begun), loop_factory=EventLoop)


def well_behaved(server) -> dict:
    """Each opens a new connection, and returns something true if it was served."""
    post = partial(httpx2.post, trust_env=False, timeout=60)
    clip = wav(speech(0).ljust(1_300_000, b"\0"))

    def over_grpc():
        with Client(server.address, TOKEN) as client:
            return audio_in(getattr(e, "data", None) for e in client.stream_synthesize("Hello."))

    def upload():
        parts = iter([crowding.FORM_HEAD, clip, crowding.FORM_TAIL])
        url = f"{server.url}/v1/audio/transcriptions"
        return post(url, content=parts, headers=BEARER | crowding.FORM).raise_for_status().json()

    def over_websocket():
        with websocket(server, "/antiphon/v1/synthesize", additional_headers=BEARER) as client:
            send(client, {"config": {}}, {"text": {"text": "Hello."}}, END)
            return audio_in(frames(client))

    def over_wyoming():
        with socket.create_connection(("127.0.0.1", server.ports["wyoming"]), 60) as client:
            client.sendall(wyoming_line("synthesize", data={"text": "Hello."}))
            client.shutdown(socket.SHUT_WR)
            return b"audio-stop" in client.makefile("rb").read()

    def over_http():
        url, body = f"{server.url}/v1/audio/speech", json.dumps({"input": "Hello."})
        return post(url, content=body, headers=BEARER).raise_for_status().content

    return {
        "Speech over gRPC": over_grpc,
        "Speech over HTTP": over_http,
        "Speech over a WebSocket": over_websocket,
        "Speech over Wyoming": over_wyoming,
        "A chunked upload of 1.3 MB": upload,
        "Health": lambda: health(f"127.0.0.1:{server.ports['health']}") == "SERVING",
        "Metrics": lambda: metric(server, "antiphon_connections"),
    }


def measure(server, seconds: float) -> list[Row]:
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    coordinator, sizes, descriptors = psutil.Process(server.process.pid), [], []
    where = SimpleNamespace(address=server.address, ports=server.ports)
    processes = multiprocessing.get_context("spawn")
    others = processes.Process(target=crowd, args=(where, seconds, begun := processes.Event()))

    def watch() -> None:
        while others.is_alive():
            sizes.append(coordinator.memory_info().rss)
            descriptors.append(coordinator.num_fds())
            time.sleep(0.05)

    calls, ends, times = well_behaved(server), defaultdict(Counter), defaultdict(list)
    others.start()
    (watcher := threading.Thread(target=watch)).start()
    assert begun.wait(60), "the crowd did not start"
    while watcher.is_alive():
        for name, call in calls.items():
            began = time.monotonic()
            try:
                ends[name]["served" if call() else "refused"] += 1
            except Exception as error:
                ends[name][str(error)[:80]] += 1
            times[name].append(time.monotonic() - began)
    assert others.exitcode == 0, "the crowd failed"
    restarts, bound = metric(server, "antiphon_worker_restarts_total"), stated_bound(Limits())
    dismissed = metric(server, "antiphon_connections_dismissed_total")
    return [
        *(
            Row(
                name,
                f"{dict(counts)}; the slowest took {max(times[name]):.2f} s",
                target="all served",
                met=counts.keys() == {"served"},
            )
            for name, counts in ends.items()
        ),
        Row("Workers restarted", f"{restarts:.0f}", "", "0", not restarts),
        Row("Connections closed to make room", f"{dismissed:.0f}"),
        Row("Most descriptors", str(most := max(descriptors)), "", "under 1024", most < OPEN_FILES),
        Row(
            "The coordinator's peak memory",
            f"{max(sizes) / MIB:.0f} MiB",
            f"{sizes[0] / MIB:.0f} MiB",
            f"{bound / MIB:.0f} MiB",
            max(sizes) < bound,
        ),
        Row("Faults in the log", str(faults := server.log.count(" ERROR ")), "", "0", not faults),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    seconds, env = parser.parse_args().seconds, {"ANTIPHON_AUTH_TOKENS": TOKEN.token}
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(crowding.EVERY_PORT + MODELS, Path(folder), env=env, credentials=TOKEN) as server,
    ):
        crowding.find_ports(server)
        rows = measure(server, seconds)
    report(f"{seconds:g} s of a crowd", rows, peer="Before")


if __name__ == "__main__":
    main()
