"""The Wyoming port. A connection carries any number of requests, one after another."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wyoming.event import Event

from antiphon_server.calls.api import Api
from antiphon_server.errors import CallError, Reason, StartError
from antiphon_server.frontends.wyoming.connection import (
    LONGEST_HEADER_BYTES,
    Connection,
    refuse_if_known,
)
from antiphon_server.frontends.wyoming.recognition import listen
from antiphon_server.frontends.wyoming.synthesis import speak
from antiphon_server.ports import connections
from antiphon_server.ports.listening import Port, bind, listening
from antiphon_server.security.addresses import host_and_port

log = logging.getLogger(__name__)

_LAST_WORDS_S = 0.5
"""How long a stopping server waits for the last errors to be read."""


@asynccontextmanager
async def serving(api: Api, address: str) -> AsyncIterator[str]:
    """Take calls for the length of the block, which is given a line that says where."""
    clients: set[asyncio.Task[None]] = set()

    def protocol(socket: connections.Connection) -> asyncio.Protocol:
        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            clients.add(
                task := asyncio.create_task(_attend(Connection(api, socket, reader, writer)))
            )
            task.add_done_callback(clients.discard)

        socket.requested()  # the first event has a time limit of its own, with an error to say so
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(LONGEST_HEADER_BYTES), accept)

    host, number = host_and_port("wyoming.listen", address)
    try:
        sockets = bind(host, number)
    except OSError as error:
        raise StartError(f"wyoming.listen: can't listen on {address}: {error}") from None
    # A reader buffers twice its limit.
    port = Port(protocol, descriptors=1, size_bytes=2 * LONGEST_HEADER_BYTES)
    try:
        async with listening(api.connections, port, sockets):
            yield f"Wyoming is at tcp://{host}:{sockets[0].getsockname()[1]}"
    finally:
        if clients:
            await asyncio.wait(clients, timeout=_LAST_WORDS_S)
        for task in clients:
            task.cancel()
        await asyncio.gather(*clients, return_exceptions=True)


async def _attend(connection: Connection) -> None:
    try:
        await _answer_requests(connection)
    except CallError as error:
        await connection.fail(error)
    except Exception:
        log.exception("a call failed inside the coordinator")
        fault = CallError(Reason.INTERNAL, "the server failed; its log has the traceback")
        await connection.fail(fault)
    finally:
        connection.close()


async def _answer_requests(connection: Connection) -> None:
    node, transcribe = connection.api.node, Event("transcribe")
    patience_s: float | None = node.config.limits.first_message_timeout_s
    while event := await _next(connection, patience_s):
        match event.type:
            case "synthesize" | "synthesize-start":
                await speak(connection, event)
            case "transcribe":
                transcribe = event
            case "audio-start" | "audio-chunk":
                await listen(connection, transcribe, event)
                transcribe = Event("transcribe")
            case _:
                refuse_if_known(event, "begin with audio-start or synthesize-start")
        patience_s = node.config.limits.idle_timeout_s


async def _next(connection: Connection, patience_s: float | None) -> Event | None:
    try:
        async with asyncio.timeout(patience_s):
            return await connection.receive()
    except TimeoutError:
        raise CallError(Reason.TIMED_OUT, f"no event arrived within {patience_s:g} s") from None
