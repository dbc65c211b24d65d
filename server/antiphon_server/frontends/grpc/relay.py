"""Carries a client's connection to gRPC's server, and counts each RPC's bytes on the way.

gRPC shows a message only once it is whole, and shows no connection at all. So it listens on a
private socket, behind the listener that every port has. The relay adds one header to each RPC, by
which its handler finds the `Inflow` that counts it.
"""

import asyncio
import itertools
from collections import deque
from typing import Any, cast

from antiphon_server.frontends.grpc import http2
from antiphon_server.ports.connections import Connection
from antiphon_server.ports.intake import SMALL_BYTES, Arrival

_HEADER = "antiphon-inflow"
_PREFIX_BYTES = 5
"""Before each message: whether it is compressed, and its length."""

_RPC_BYTES = 16 << 10
"""What gRPC keeps for an RPC that has no message."""

_numbers = itertools.count()


class Inflow(Arrival):
    """What one RPC's client has sent, and its handler has not yet taken."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection.intake, connection.holdings)
        self.connection = connection
        self.key = str(next(_numbers))
        self._sizes: deque[int] = deque()
        """Of the messages that are whole."""
        self._whole_bytes = self._large_messages = 0
        self._prefix = b""
        self._got = 0
        """Of the next message, with its prefix."""
        self._takes_large = True
        self._recount()

    def receive(self, content: bytes) -> None:
        at = 0
        while at < len(content):
            self._prefix += content[at : at + _PREFIX_BYTES - len(self._prefix)]
            size = _PREFIX_BYTES + int.from_bytes(self._prefix[1:])
            count = min(size - self._got, len(content) - at)
            self._got, at = self._got + count, at + count
            if self._got == size:
                self._sizes.append(size)
                self._whole_bytes += size
                self._large_messages += size > SMALL_BYTES
                self._prefix, self._got = b"", 0
                self.whole()
        if self._got:
            self.progress(len(content))
        self._recount()

    def take(self) -> None:
        """The handler has read a message, and counts it from now on."""
        if self._sizes:
            self._whole_bytes -= (size := self._sizes.popleft())
            self._large_messages -= size > SMALL_BYTES
            self._recount()

    def leave_to_grpc(self) -> None:
        """Its handler is a library's, such as health's, which can't be told of a refusal."""
        self.on_refusal, self._takes_large = lambda _: self.connection.give_way(), False
        if self.refusal:
            self.connection.give_way()

    def _recount(self) -> None:
        large = bool(self._large_messages) or self._got > SMALL_BYTES
        if large and not (self._takes_large or self.closed):
            self.connection.give_way()
        self.hold(_RPC_BYTES + self._whole_bytes + self._got, large=large)


class Inflows(dict[str, Inflow]):
    """Those of one server's open RPCs, by key."""

    def find(self, metadata: Any) -> Inflow | None:
        """None if the RPC has already ended. Ours is the last such header, whatever was sent."""
        return self.get(next((v for k, v in reversed(metadata or ()) if k == _HEADER), ""))


class Relay(asyncio.Protocol):
    def __init__(self, connection: Connection, path: str, inflows: Inflows) -> None:
        self._connection = connection
        self._path = path
        self._inflows = inflows
        self._streams: dict[int, Inflow] = {}
        self._requests = http2.Frames(from_client=True)
        self._responses = http2.Frames(from_client=False)
        self._newest_stream = self._untagged_stream = 0
        self._server: asyncio.Transport | None = None
        self._opening: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.client = cast("asyncio.Transport", transport)

    def data_received(self, data: bytes) -> None:
        if not self._server:  # so a client that says nothing costs gRPC nothing
            self.client.pause_reading()
            self._opening = asyncio.create_task(self._open(data))
        elif not self._server.is_closing():
            self._server.write(b"".join(self._tagged(data)))

    def respond(self, data: bytes) -> None:
        if not self.client.is_closing():
            self.client.write(data)
        for frame, _, first in self._responses.split(data):
            ends = frame.kind in (http2.DATA, http2.HEADERS) and frame.flags & http2.END_STREAM
            if first and (ends or frame.kind == http2.RST_STREAM):
                self._end(frame.stream)

    def pause_writing(self) -> None:
        if self._server and not self._server.is_closing():
            self._server.pause_reading()

    def resume_writing(self) -> None:
        if self._server and not self._server.is_closing():
            self._server.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        for stream in list(self._streams):
            self._end(stream)
        if self._server:
            self._server.abort()
        elif self._opening:
            self._opening.cancel()

    async def _open(self, data: bytes) -> None:
        try:
            self._server, _ = await asyncio.get_running_loop().create_unix_connection(
                lambda: _ServerSide(self), self._path
            )
        except OSError:
            self.client.abort()
        else:
            self.client.resume_reading()
            self.data_received(data)

    def _tagged(self, data: bytes) -> list[bytes]:
        out = []
        for frame, piece, first in self._requests.split(data):
            if first and frame.kind == http2.HEADERS and frame.stream > self._newest_stream:
                self._newest_stream = self._untagged_stream = frame.stream
            tagging = (
                frame.kind in (http2.HEADERS, http2.CONTINUATION)
                and frame.stream == self._untagged_stream
                and frame.flags & http2.END_HEADERS
            )
            if first:
                out.append(frame.head(without=http2.END_HEADERS if tagging else 0))
            out.append(piece)
            if tagging and frame.seen == frame.length:
                out.append(http2.last_header(frame.stream, _HEADER, self._begin(frame.stream).key))
            elif frame.kind == http2.DATA and (inflow := self._streams.get(frame.stream)):
                inflow.receive(frame.content(piece))
            elif frame.kind == http2.RST_STREAM:
                self._end(frame.stream)
        return out

    def _begin(self, stream: int) -> Inflow:
        self._end(stream)
        self._untagged_stream = 0
        self._connection.requested()
        inflow = self._streams[stream] = Inflow(self._connection)
        self._inflows[inflow.key] = inflow
        return inflow

    def _end(self, stream: int) -> None:
        if inflow := self._streams.pop(stream, None):
            del self._inflows[inflow.key]
            inflow.close()


class _ServerSide(asyncio.Protocol):
    def __init__(self, relay: Relay) -> None:
        self._relay = relay

    def data_received(self, data: bytes) -> None:
        self._relay.respond(data)

    def pause_writing(self) -> None:
        self._relay.client.pause_reading()

    def resume_writing(self) -> None:
        self._relay.client.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._relay.client.close()
