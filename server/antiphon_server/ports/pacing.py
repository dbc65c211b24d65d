"""Feeds a socket's bytes to its protocol in slices, so that no client can hold the event loop.

One read may hold tens of thousands of tiny frames, and a protocol parses all that it is given.
"""

import asyncio
import time
from typing import cast

from antiphon_server.errors import CallError
from antiphon_server.ports.connections import Connection
from antiphon_server.ports.intake import Holding

_TURN_S = 0.001

_UNCHANGED = (
    *("write", "writelines", "write_eof", "get_write_buffer_size", "set_write_buffer_limits"),
    *("close", "abort", "is_closing", "get_extra_info"),
)
"""The transport's methods that a protocol is given as they are."""


class Pacer(asyncio.Protocol):
    """It is the protocol of the socket, and stands in for the socket to the real protocol."""

    def __init__(self, connection: Connection, protocol: asyncio.Protocol, slice_bytes: int):
        self._connection = connection
        self._protocol = protocol
        self._slice_bytes = slice_bytes
        self._unread = bytearray()
        self._holding = Holding(connection.intake, connection.holdings)
        self._wanted = self._reading = True
        self._next_turn: asyncio.Handle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._connection.abort = self._transport.abort
        for name in _UNCHANGED:
            setattr(self, name, getattr(transport, name))
        self._protocol.connection_made(cast("asyncio.Transport", self))

    def data_received(self, data: bytes) -> None:
        self._connection.has_spoken = True
        if self._wanted and not self._unread and len(data) <= self._slice_bytes:
            self._protocol.data_received(data)
            return
        self._unread += data
        if not self._next_turn:
            self._feed()

    def eof_received(self) -> bool | None:
        return self._protocol.eof_received()

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._unread.clear()
        self._connection.closed()
        self._protocol.connection_lost(exc)

    def pause_reading(self) -> None:
        self._wanted = False
        self._read_if_ready()

    def resume_reading(self) -> None:
        self._wanted = True
        self._read_if_ready()

    def set_protocol(self, protocol: asyncio.Protocol) -> None:
        self._protocol = protocol

    def _feed(self) -> None:
        self._next_turn, ends_at = None, time.monotonic() + _TURN_S
        while self._unread and self._wanted and time.monotonic() < ends_at:
            if self._transport.is_closing():
                return
            piece = bytes(self._unread[: self._slice_bytes])
            del self._unread[: self._slice_bytes]
            self._protocol.data_received(piece)
        try:
            self._holding.resize(len(self._unread))
        except CallError:
            self._transport.abort()
        self._read_if_ready()

    def _read_if_ready(self) -> None:
        if self._transport.is_closing():
            return
        if self._wanted and self._unread and not self._next_turn:
            self._next_turn = asyncio.get_running_loop().call_soon(self._feed)
        if (ready := self._wanted and not self._unread) != self._reading:
            self._reading = ready
            (self._transport.resume_reading if ready else self._transport.pause_reading)()
