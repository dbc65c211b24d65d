"""uvicorn's WebSocket, with its unfinished and unread messages counted in the budget."""

import asyncio
from typing import Any

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from antiphon_server.errors import CallError
from antiphon_server.ports.intake import SMALL_BYTES, Arrival

_PIECE_BYTES = 64
"""What Python keeps for a fragment or a message, beside its content."""

_PARTING_BYTES = 64 << 10
"""After our close, this much of an unfinished message is read in search of the client's close."""

_PARTING_S = 1.0


class CountedWebSocket(WebSocketsSansIOProtocol):
    """A refusal reaches the application as a message whose `refusal` is the `CallError`."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        connection = self.app_state["connection"]
        self._arrival = Arrival(connection.intake, connection.holdings)
        self._arrival.on_refusal = self._refuse
        self._fragment_bytes = self._unread_bytes = 0
        self._deaf = False

    def data_received(self, data: bytes) -> None:
        if not self._deaf:
            super().data_received(data)
            if self.frames or self.conn.reader.buffer:
                self._arrival.progress(len(data))
            else:
                self._arrival.whole()
            self._recount()

    def handle_cont(self, event: Any) -> None:
        self._fragment_bytes += len(self.frames[-1]) + _PIECE_BYTES
        super().handle_cont(event)

    def handle_ping(self) -> None:
        if self.writable.is_set():
            super().handle_ping()
        else:  # the pongs of a client that doesn't read would pile up
            self.conn.data_to_send()

    def send_receive_event_to_app(self) -> None:
        self._unread_bytes += sum(map(len, self.frames)) + _PIECE_BYTES
        self._fragment_bytes = 0
        self._arrival.whole()
        super().send_receive_event_to_app()

    async def receive(self) -> Any:
        self._arrival.expect()
        try:
            message = await super().receive()
        finally:
            self._arrival.awaited = False
        if self.queue.empty():
            self._unread_bytes = 0
            self._recount()
        return message

    async def send(self, message: Any) -> None:
        await super().send(message)
        if self.close_sent:
            self._recount()

    def _recount(self) -> None:
        unfinished = len(self.conn.reader.buffer) + self._fragment_bytes
        unfinished += len(self.frames[-1]) if self.frames else 0
        if not self.close_sent:
            size = unfinished + self._unread_bytes
            self._arrival.hold(size, large=size > SMALL_BYTES)
        elif unfinished > _PARTING_BYTES or self._deaf:
            self._stop_listening()
            self.loop.call_later(_PARTING_S, self.transport.close)

    def _refuse(self, error: CallError) -> None:
        self._stop_listening()
        self.queue.put_nowait({"type": "websocket.receive", "refusal": error})  # type: ignore[arg-type]

    def _stop_listening(self) -> None:
        """Input is still read, or closing would reset the connection and lose our last words."""
        self._deaf = True
        self._arrival.close()
        self.conn.reader.discard()
        self.frames, self._fragment_bytes = [], 0
