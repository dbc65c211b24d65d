"""Clients that connect and say nothing, or stop in mid-message, for a server on loopback."""

import asyncio
import json
import re
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

import httpx2
from websockets.frames import Frame, Opcode

from tests.support.http import HTTP
from tests.support.nodes import METRICS
from tests.support.scripted import scripted_server

MIB = 1 << 20
EVERY_PORT = (
    HTTP + METRICS + '[wyoming]\nlisten = "127.0.0.1:0"\n[health]\nlisten = "127.0.0.1:0"\n'
)
FORM_HEAD = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.wav"\r\n\r\n'
FORM_TAIL = b"\r\n--b--\r\n"
FORM = {"content-type": "multipart/form-data; boundary=b"}


@contextmanager
def every_port(folder, *tables, **how):
    with scripted_server(folder, EVERY_PORT, *tables, **how) as server:
        find_ports(server)
        with httpx2.Client(base_url=server.url, trust_env=False, timeout=60) as server.http:
            yield server


def find_ports(server):
    """Give a server that has `EVERY_PORT` its `url`, `wyoming` and `ports`."""
    server.url, server.wyoming = (server.process.stdout.readline().split()[-1] for _ in range(2))
    server.ports = {
        "grpc": int(server.address.rpartition(":")[2]),
        "http": urlsplit(server.url).port,
        "wyoming": urlsplit(server.wyoming).port,
        "health": int(re.search(r"health is also at \S+:(\d+)", server.log)[1]),
        "metrics": int(re.search(r"metrics are at \S+:(\d+)", server.log)[1]),
    }


@asynccontextmanager
async def raw(server, port, *data):
    """A connection that has sent these bytes."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.ports[port])
    try:
        with suppress(ConnectionError):
            for part in data:
                writer.write(part)
                await writer.drain()
        yield reader, writer
    finally:
        writer.transport.abort()


async def until_closed(reader):
    """What the server sends before it ends the connection."""
    data = b""
    with suppress(ConnectionError):
        while more := await reader.read(1 << 16):
            data += more
    return data


def head(method, path, headers):
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n{lines}\r\n".encode("latin-1")


def upload_head(size_bytes, headers=None):
    declared = FORM | {"content-length": size_bytes} | (headers or {})
    return head("POST", "/v1/audio/transcriptions", declared) + FORM_HEAD


@asynccontextmanager
async def raw_websocket(server, path, *data, headers=None):
    upgrade = {
        "connection": "upgrade",
        "upgrade": "websocket",
        "sec-websocket-version": 13,
        "sec-websocket-key": "A" * 22 + "==",
        "sec-websocket-protocol": "antiphon.v1",
    }
    async with raw(server, "http", head("GET", path, upgrade | (headers or {}))) as (
        reader,
        writer,
    ):
        await reader.readuntil(b"\r\n\r\n")
        with suppress(ConnectionError):
            for part in data:
                writer.write(part)
                await writer.drain()
        yield reader, writer


def frame(data, opcode=Opcode.TEXT, *, fin=True):
    return Frame(opcode, data, fin).serialize(mask=True)


def wyoming_line(kind, **fields):
    return json.dumps({"type": kind, **fields}).encode() + b"\n"


@asynccontextmanager
async def stalling(server, after_bytes, port="grpc"):
    """An address for a real client, which passes on only so much of what that sends."""
    tasks = set()

    async def copy(reader, writer, left):
        with suppress(ConnectionError, RuntimeError):  # uvloop's word for a closed socket
            while left and (data := await reader.read(min(left, 1 << 16))):
                writer.write(data)
                await writer.drain()
                left -= len(data)

    async def carry(from_client, to_client):
        tasks.add(asyncio.current_task())
        try:
            async with raw(server, port) as (from_server, to_server), asyncio.TaskGroup() as group:
                sending = group.create_task(copy(from_client, to_server, after_bytes))
                await copy(from_server, to_client, 1 << 62)
                sending.cancel()
        except asyncio.CancelledError:
            pass
        finally:
            to_client.transport.abort()

    async with await asyncio.start_server(carry, "127.0.0.1", 0) as proxy:
        try:
            yield f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks)
