"""`StreamSynthesize` and `StreamRecognize` over WebSocket.

A text frame is one of their messages in proto3 JSON, and a binary frame is audio.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from google.protobuf import json_format
from google.protobuf.message import Message
from starlette.websockets import WebSocket

from antiphon.v1.operations_pb2 import TASK_RECOGNITION, TASK_SYNTHESIS, Task
from antiphon.v1.recognition_pb2 import StreamRecognizeRequest
from antiphon.v1.synthesis_pb2 import StreamSynthesizeRequest, StreamSynthesizeResponse
from antiphon_server.calls.api import Api
from antiphon_server.calls.intake import SMALL_BYTES, Intake
from antiphon_server.concurrency import alongside
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.http import errors
from antiphon_server.frontends.http.callers import caller_of
from antiphon_server.frontends.http.sockets import Socket

SUBPROTOCOL = "antiphon.v1"

_MOST_VALUES = 20_000
"""JSON is parsed on the event loop, at a cost for each value. No real request has so many."""


async def synthesize(api: Api, websocket: WebSocket) -> None:
    await _run(api, websocket, TASK_SYNTHESIS, StreamSynthesizeRequest, api.stream_synthesize)


async def recognize(api: Api, websocket: WebSocket) -> None:
    await _run(api, websocket, TASK_RECOGNITION, StreamRecognizeRequest, api.stream_recognize)


async def refuse(websocket: WebSocket, error: CallError) -> None:
    """A browser hides why a handshake failed, so it is let in to be told."""
    socket = Socket(websocket)
    with suppress(CallError):
        await socket.accept(SUBPROTOCOL)
        await socket.close(error, _error_frame(error))


async def _run(
    api: Api,
    websocket: WebSocket,
    task: Task.ValueType,
    kind: type[Message],
    method: Callable[..., Coroutine[Any, Any, None]],
) -> None:
    socket = Socket(websocket)
    requests = _Requests(socket, kind, api.intake)

    async def send(response: Message) -> None:
        if isinstance(response, StreamSynthesizeResponse) and response.HasField("audio"):
            await socket.send(response.audio.data)
        else:
            await socket.send(
                json_format.MessageToDict(response, always_print_fields_with_no_presence=True)
            )

    try:
        with errors.as_call_errors(), requests.holdings:
            await socket.accept(SUBPROTOCOL)
            async with api.open(caller_of(websocket), task) as call:
                await alongside(method(call, requests.read(), send), requests.watch_after_end())
    except CallError as error:
        await socket.close(error, _error_frame(error))
    else:
        await socket.close()


class _Requests:
    def __init__(self, socket: Socket, kind: type[Message], intake: Intake) -> None:
        self.holdings = ExitStack()
        self._socket = socket
        self._kind = kind
        self._intake = intake
        self._ended = asyncio.Event()

    async def read(self) -> AsyncIterator[Message]:
        """The first counts as held until the call ends, and any other until it is used."""
        holdings, latest = self.holdings, self.holdings.enter_context(ExitStack())
        while (request := self._parse(await self._socket.receive(), holdings)) is not None:
            yield request
            del request  # it may be large, and the next long in coming
            latest.close()
            holdings = latest
        self._ended.set()

    async def watch_after_end(self) -> NoReturn:
        """The call reads no more, but must still stop if its client goes away."""
        await self._ended.wait()
        await self._socket.receive()
        raise CallError(Reason.INVALID_EVENT, "nothing may be sent after `end`")

    def _parse(self, frame: str | bytes, holdings: ExitStack) -> Message | None:
        """None is the end of the input."""
        if len(frame) > SMALL_BYTES:
            holdings.enter_context(self._intake.holding(2 * len(frame)))
        request = self._kind()
        if isinstance(frame, bytes):
            if not isinstance(request, StreamRecognizeRequest):
                raise CallError(Reason.INVALID_EVENT, "send JSON in text frames, not binary ones")
            request.audio.data = frame
            return request
        try:
            fields = json.loads(frame)
            if not isinstance(fields, dict):
                raise ValueError("it must be an object")
            if _count(fields) > _MOST_VALUES:
                raise CallError(Reason.LIMIT_EXCEEDED, f"a frame has over {_MOST_VALUES} values")
            return None if fields == {"end": {}} else json_format.ParseDict(fields, request)
        except (ValueError, TypeError, RecursionError, json_format.ParseError) as error:
            message = f"the frame is not a {request.DESCRIPTOR.name} in proto3 JSON: {error}"
            raise CallError(Reason.INVALID_EVENT, message) from None


def _count(value: object) -> int:
    """The values in some JSON, counted no further than it takes to refuse them."""
    if not isinstance(value, dict | list):
        return 0
    parts = value.values() if isinstance(value, dict) else value
    return len(parts) if len(parts) > _MOST_VALUES else len(parts) + sum(map(_count, parts))


def _error_frame(error: CallError) -> dict[str, object]:
    described: dict[str, object] = {
        "code": error.reason.code.name,
        "reason": error.reason.name,
        "message": errors.message_of(error),
    }
    if error.retry_after_s is not None:
        described["retryAfterMs"] = round(error.retry_after_s * 1000)
    return {"error": described}
