"""An ASGI application on a port: uvicorn's protocols, on our listener and our event loop."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from antiphon_server.ports.connections import Connection, Connections
from antiphon_server.ports.listening import Port, listening

_KEEP_ALIVE_S = 75
"""Longer than load balancers keep an idle connection, so they never reuse a closing one."""

_FAREWELL_S = 0.5
"""Enough for a client that is still sending to read its last events before the socket closes."""


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # they are the drain's


class _Http(H11Protocol):
    """httptools, uvicorn's other parser, puts no bound on a request's headers."""

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        # uvicorn would wait for ever for the rest of a head.
        if self.cycle is None or self.cycle.response_complete:
            self.app_state["connection"].expect_request()


def connection_of(scope: Scope) -> Connection:
    connection: Connection = scope["state"]["connection"]
    return connection


@asynccontextmanager
async def serving(
    connections: Connections,
    app: ASGIApp,
    sockets: list[socket.socket],
    tls: Callable[[], ssl.SSLContext] | None = None,
    *,
    farewell: bool = False,
    **settings: Any,
) -> AsyncIterator[None]:
    """Take requests for the length of the block. `settings` are uvicorn's."""

    async def noting_requests(scope: Scope, receive: Receive, send: Send) -> None:
        connection_of(scope).requested()
        await app(scope, receive, send)

    def protocol(connection: Connection) -> asyncio.Protocol:
        return _Http(config, server.server_state, {"connection": connection})

    config = uvicorn.Config(
        noting_requests,
        http=_Http,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        **settings,
    )
    server = _Server(config)
    running = asyncio.create_task(server.serve(sockets=[]))
    # The second descriptor is an upload's temporary file.
    port = Port(protocol, descriptors=2, size_bytes=96 << 10, tls=tls)
    try:
        async with listening(connections, port, sockets):
            yield
    finally:
        if farewell and server.server_state.connections:
            await asyncio.sleep(_FAREWELL_S)
        server.should_exit = True
        await running
