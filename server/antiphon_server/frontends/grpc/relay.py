"""Carries a client's connection to gRPC's server, and counts each RPC's bytes on the way.

gRPC shows a message only once it is whole, and shows no connection at all. So it listens on a
private socket, behind the listener that every port has. The relay adds one header to each RPC, by
which its handler finds the `Inflow` that counts it.
"""

import asyncio
import time
from typing import cast

from antiphon_server.frontends.grpc import http2
from antiphon_server.frontends.grpc.inflow import HEADER, Inflow, Inflows
from antiphon_server.ports.connections import Connection

_LONGEST_HOLD_S = 5.0


class Relay(asyncio.Protocol):
    def __init__(self, connection: Connection, path: str, inflows: Inflows) -> None:
        self._connection = connection
        self._path = path
        self._inflows = inflows
        self._streams: dict[int, Inflow] = {}
        self._requests = http2.Frames()
        self._responses = http2.Heads()
        self._newest_stream = self._untagged_stream = 0
        self._server: asyncio.Transport | None = None
        self._opening: asyncio.Task[None] | None = None
        self._said_goodbye = self._greeted = False
        self._refused = 0
        """A stream whose compressed message must not reach gRPC, which would inflate it. All input
        is withheld for the moment that its handler takes to end it."""
        self._unsent: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.client = cast("asyncio.Transport", transport)
        self.client.set_write_buffer_limits(high=1, low=0)  # so that we hear when all has been sent
        self._connection.say_goodbye = self._say_goodbye

    def data_received(self, data: bytes) -> None:
        if not self._server:  # so a client that says nothing costs gRPC nothing
            self.client.pause_reading()
            self._opening = asyncio.create_task(self._open(data))
        elif not self._said_goodbye:
            self._take(data)
            self._pass_on()

    def respond(self, data: bytes) -> None:
        if not self.client.is_closing():
            self.client.write(data)
        self._greeted = True
        for kind, flags, stream in self._responses.read(data):
            if kind == http2.DATA:
                self._connection.used_at = time.monotonic()
            ends = flags & http2.END_STREAM and kind in (http2.DATA, http2.HEADERS)
            if ends or kind == http2.RST_STREAM:
                self._end(stream)

    def pause_writing(self) -> None:
        self._connection.delivering(self, under_way=True)
        if self._server and not self._server.is_closing():
            self._server.pause_reading()

    def resume_writing(self) -> None:
        self._connection.delivering(self, under_way=False)
        if self._server and not self._server.is_closing():
            self._server.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.delivering(self, under_way=False)
        self._unsent.clear()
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

    def _say_goodbye(self) -> bool:
        if self._greeted and self._responses.between_frames and not self.client.is_closing():
            self.client.write(http2.goaway(self._newest_stream))
            self._said_goodbye = True
        return self._said_goodbye

    def _pass_on(self) -> None:
        if self._unsent and not self._refused and self._server and not self._server.is_closing():
            self._server.write(b"".join(self._unsent))
            self._unsent.clear()

    def _withhold_for(self, stream: int) -> None:
        def give_up() -> None:
            if stream == self._refused:
                self.client.abort()

        if not self._refused:
            self._pass_on()  # what came before, which may be the stream's own headers
            self._refused = stream
            self.client.pause_reading()
            asyncio.get_running_loop().call_later(_LONGEST_HOLD_S, give_up)

    def _take(self, data: bytes) -> None:
        out = self._unsent
        for frame, piece, first in self._requests.split(data):
            if frame.kind == http2.DATA and (inflow := self._streams.get(frame.stream)):
                self._connection.used_at = time.monotonic()
                inflow.receive(frame.content(piece))
                if inflow.compressed and inflow.closed:
                    self._withhold_for(frame.stream)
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
                out.append(http2.last_header(frame.stream, HEADER, self._begin(frame.stream).key))
            elif frame.kind == http2.RST_STREAM and frame.stream != self._refused:
                self._end(frame.stream)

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
        if stream and stream == self._refused:
            self._refused = 0
            self.client.resume_reading()
            self._pass_on()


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
