"""Servers with a Wyoming port, and the requests that Home Assistant makes of them."""

from contextlib import contextmanager

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient
from wyoming.error import Error

from tests.support.scripted import scripted_server

TABLE = '[wyoming]\nlisten = "127.0.0.1:0"\n'


@contextmanager
def wyoming_server(folder, *tables, **how):
    with scripted_server(folder, TABLE, *tables, **how) as server:
        server.wyoming = server.process.stdout.readline().split()[-1]
        yield server


def connect(server):
    return AsyncClient.from_uri(server.wyoming)


async def send(client, *messages):
    for message in messages:
        await client.write_event(message.event())


async def read_to(client, last):
    """Read events up to and including the first of a type."""
    events = []
    while not events or events[-1].type != last:
        events.append(await client.read_event())
        assert events[-1], f"the connection ended with no {last}, after {events[-2:-1]}"
    return events


async def refusal(client):
    """The error, after which the server must end its side."""
    error = Error.from_event((await read_to(client, "error"))[-1])
    assert await client.read_event() is None
    return error


def audio_of(events):
    return b"".join(event.payload for event in events if event.type == "audio-chunk")


def chunks(pcm, form=(16_000, 2, 1)):
    return [AudioChunk(*form, pcm[at : at + 3840]) for at in range(0, len(pcm), 3840)]


def recording(pcm, form=(16_000, 2, 1)):
    return [AudioStart(*form), *chunks(pcm, form), AudioStop()]
