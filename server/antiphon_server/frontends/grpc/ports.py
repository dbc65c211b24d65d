"""Puts a gRPC server on an address, behind the relay."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc

from antiphon_server.errors import StartError
from antiphon_server.frontends.grpc.inflow import Inflows
from antiphon_server.frontends.grpc.relay import Relay
from antiphon_server.ports.connections import Connections
from antiphon_server.ports.listening import Port, bind, bind_path, listening
from antiphon_server.security.addresses import host_and_port, socket_path

_LAST_STATUSES_S = 0.5
_RELAYING_S = 0.02
"""Time for the relay to pass on what gRPC wrote as it stopped."""


@asynccontextmanager
async def serving(
    server: grpc.aio.Server,
    inflows: Inflows,
    connections: Connections,
    setting: tuple[str, str],
    tls: Callable[[], ssl.SSLContext] | None = None,
) -> AsyncIterator[str]:
    """Run a server at the address that a setting has. The block is given it with its real port."""
    with _bound(*setting) as (address, sockets), _private_socket(server) as path:
        port = Port(
            lambda connection: Relay(connection, path, inflows),
            descriptors=3,  # with both ends of the private socket
            size_bytes=128 << 10,
            slice_bytes=16 << 10,
            tls=tls,
        )
        await server.start()
        try:
            async with listening(connections, port, sockets):
                yield address
        finally:
            await server.stop(grace=_LAST_STATUSES_S)
            await asyncio.sleep(_RELAYING_S)


@contextmanager
def _bound(key: str, address: str) -> Iterator[tuple[str, list[socket.socket]]]:
    with ExitStack() as cleanup:
        try:
            if path := socket_path(address):
                causes = "its folder is missing or not writable, or the path is taken or too long"
                sockets = [bind_path(Path(path))]
                cleanup.callback(Path(path).unlink, missing_ok=True)
            else:
                causes = "the port is in use, or the host is not this machine"
                host, port = host_and_port(key, address)
                everywhere = "::" if socket.has_dualstack_ipv6() else "0.0.0.0"
                # To gRPC, either wildcard means every address of both kinds.
                sockets = bind(everywhere if host in ("0.0.0.0", "[::]") else host, port)
                address = f"{host}:{sockets[0].getsockname()[1]}"
        except OSError:
            raise StartError(f"can't listen on {address}: {causes}") from None
        yield address, sockets


@contextmanager
def _private_socket(server: grpc.aio.Server) -> Iterator[str]:
    """A path to the server that only this process has. No file is left, however it ends."""
    with TemporaryDirectory(prefix="antiphon-") as name, ExitStack() as cleanup:
        folder = os.open(name, os.O_PATH)  # a socket's path must be short, and `name` may not be
        cleanup.callback(os.close, folder)
        server.add_insecure_port(f"unix:/proc/self/fd/{folder}/grpc")
        handle = os.open(Path(name, "grpc"), os.O_PATH)
    try:
        yield f"/proc/self/fd/{handle}"
    finally:
        os.close(handle)
