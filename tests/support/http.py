"""Servers with an HTTP port, and ways to talk to it."""

import io
import json
import wave
from contextlib import contextmanager

import httpx2
import openai
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from tests.support.scripted import scripted_server

HTTP = '[http]\nlisten = "127.0.0.1:0"\n'
PCM = {"encoding": "AUDIO_ENCODING_PCM_S16LE", "sampleRateHz": 16_000}
END = {"end": {}}


def http_url(server):
    """Read it from the line that follows the gRPC address. It can be read only once."""
    return server.process.stdout.readline().split()[-1]


@contextmanager
def http_server(folder, *tables, http=HTTP, **how):
    """A scripted server, with its `url` and a client for that in `http`."""
    with scripted_server(folder, http, *tables, **how) as server:
        server.url = http_url(server)
        with httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as server.http:
            yield server


def openai_client(server, api_key="unused"):
    """The official client, which would otherwise retry errors and take a proxy's settings."""
    http = httpx2.Client(trust_env=False, timeout=60)
    return openai.OpenAI(
        base_url=f"{server.url}/v1", api_key=api_key, max_retries=0, http_client=http
    )


def wav(pcm):
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(pcm)
    return data.getvalue()


def websocket(server, path, **options):
    return connect(server.url.replace("http", "ws", 1) + path, proxy=None, **options)


def send(socket, *frames):
    for frame in frames:
        socket.send(json.dumps(frame) if isinstance(frame, dict) else frame)


def frames(socket, until=None):
    """Read up to the first event that has the key or the type `until`, or else to the close."""
    read = []
    while True:
        try:
            frame = socket.recv(60)
        except ConnectionClosed:
            assert until is None, read
            return read
        read.append(frame if isinstance(frame, bytes) else json.loads(frame))
        if until and isinstance(frame, str) and until in (*read[-1], read[-1].get("type")):
            return read


def audio_in(read):
    return b"".join(frame for frame in read if isinstance(frame, bytes))


def events_in(read, kind):
    return [frame[kind] for frame in read if isinstance(frame, dict) and kind in frame]
