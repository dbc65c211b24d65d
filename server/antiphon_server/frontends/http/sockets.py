"""A WebSocket as a call uses it. A client that has gone is a `CallError` like any other."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress

from starlette.types import Message
from starlette.websockets import WebSocket, WebSocketDisconnect

from antiphon_server.errors import CallError
from antiphon_server.frontends.http.errors import gone

_PARTING_S = 5.0
"""How long the last frames wait for a client that isn't reading."""


class Socket:
    """Nothing is read ahead, so a client that sends too fast is held back by TCP."""

    def __init__(self, websocket: WebSocket) -> None:
        self._websocket = websocket

    async def accept(self, subprotocol: str) -> None:
        """A browser that has offered subprotocols hangs up unless one is chosen."""
        offered = subprotocol in self._websocket.scope["subprotocols"]
        await self._websocket.receive()  # the request to connect
        await self._send(
            {"type": "websocket.accept", "subprotocol": subprotocol if offered else None}
        )

    async def receive(self) -> str | bytes:
        await asyncio.sleep(0)  # or a client with many frames at hand would keep the loop
        message = await self._websocket.receive()
        if "refusal" in message:
            raise message["refusal"]
        if message["type"] == "websocket.disconnect":
            raise gone()
        frame: str | bytes = message["text"] if "text" in message else message["bytes"]
        return frame

    async def send(self, frame: bytes | Mapping[str, object]) -> None:
        """Waits while the client isn't reading."""
        if isinstance(frame, bytes):
            await self._send({"type": "websocket.send", "bytes": frame})
        else:
            await self._send({"type": "websocket.send", "text": json.dumps(frame)})

    async def close(self, error: CallError | None = None, *last: Mapping[str, object]) -> None:
        """After an error, the close code is 4000 plus gRPC's code."""
        code, reason = (4000 + error.reason.code, error.reason.name) if error else (1000, "")
        with suppress(CallError, TimeoutError):
            async with asyncio.timeout(_PARTING_S):
                for frame in last:
                    await self.send(frame)
                await self._send({"type": "websocket.close", "code": code, "reason": reason})

    async def _send(self, message: Message) -> None:
        try:
            await self._websocket.send(message)
        except (OSError, WebSocketDisconnect, RuntimeError):  # each says that it has closed
            raise gone() from None
