"""The HTTP port: uvicorn, on the coordinator's own event loop."""

import asyncio
import math
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

import uvicorn

from antiphon_server.calls.access import Access
from antiphon_server.calls.api import Api
from antiphon_server.errors import StartError
from antiphon_server.frontends.http.app import build
from antiphon_server.security.addresses import host_and_port

_LARGEST_MESSAGE_BYTES = 16 << 20
"""Of a WebSocket. OpenAI's clients may send 15 MiB of audio in one."""

_UNSENT_BYTES = 64 << 10
"""Left alone, the kernel takes megabytes for a client that isn't reading, beyond a `clear`."""

_KEEP_ALIVE_S = 75
"""Longer than load balancers keep an idle connection, so they never reuse a closing one."""

_FAREWELL_S = 0.5
"""Enough for a client that is still sending to read its last events before the socket closes."""


class _Server(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()  # they are the drain's


@asynccontextmanager
async def serving(api: Api, address: str) -> AsyncIterator[str]:
    """Take requests for the length of the block, which is given a line that says where."""
    config = api.node.config
    server = _Server(
        uvicorn.Config(
            build(api),
            http="h11",  # httptools puts no bound on a request's headers
            ws="websockets-sansio",
            ws_max_size=_LARGEST_MESSAGE_BYTES,
            ws_ping_timeout=None,  # a pong waits behind audio that the call has no room for yet
            ws_per_message_deflate=False,
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=math.ceil(config.drain.flush_s),
            ssl_context_factory=(lambda *_: _tls(api.access)) if config.tls else None,
        )
    )
    host, port = host_and_port("http.listen", address)
    with _bind(host, port) as listener:
        port = listener.getsockname()[1]
        running = asyncio.create_task(server.serve([listener]))
        try:
            scheme = "https" if config.tls else "http"
            yield f"HTTP and the playground are at {scheme}://{host}:{port}"
        finally:
            if server.server_state.connections:
                await asyncio.sleep(_FAREWELL_S)
            server.should_exit = True
            await running


def _bind(host: str, port: int) -> socket.socket:
    six = ":" in host
    try:
        listener = socket.create_server(
            (host.strip("[]"), port),
            family=socket.AF_INET6 if six else socket.AF_INET,
            dualstack_ipv6=six,
        )
    except (OSError, ValueError):
        raise StartError(
            f"can't listen on {host}:{port} for HTTP: the port is in use, or the host is not this "
            "machine"
        ) from None
    # Connections inherit these.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener


def _tls(access: Access) -> ssl.SSLContext:
    """A context that hands each handshake to the latest certificates, with or without a name."""

    def latest() -> ssl.SSLContext:
        assert access.certificates
        return access.certificates.context

    first = latest()
    first.sni_callback = lambda connection, *_: setattr(connection, "context", latest())
    return first
