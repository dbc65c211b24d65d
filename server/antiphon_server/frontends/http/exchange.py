"""One HTTP request that runs as a call: its body comes in, and its reply streams out."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any, NoReturn

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from antiphon.v1.operations_pb2 import Task
from antiphon_server.calls.api import Api
from antiphon_server.calls.headers import profile_headers
from antiphon_server.calls.live import Call
from antiphon_server.concurrency import alongside
from antiphon_server.errors import CallError
from antiphon_server.frontends.http import bodies, errors
from antiphon_server.frontends.http.callers import caller_of

_EVENTS = "text/event-stream"

_PARTING_S = 5.0
"""How long a last event waits for a client that isn't reading."""


class Exchange:
    """The status and headers wait for the first output, so that until then an error has its own."""

    def __init__(self, api: Api, call: Call, request: Request, send: Send) -> None:
        self.api = api
        self.call = call
        self.request = request
        self.media_type: str | None = None
        """Set once the reply has begun."""
        self._send = send
        self._body_ended = asyncio.Event()

    async def body(self, most_bytes: int, limit: str) -> AsyncGenerator[bytes, None]:
        """The request's body, which counts as held until the call ends. `limit` names the bound."""
        arrival = self.call.cleanup.enter_context(bodies.arrival_of(self.api, self.request))
        async for chunk in bodies.read(self.request, arrival, most_bytes, limit):
            yield chunk
        self._body_ended.set()

    async def write(self, media_type: str, data: bytes) -> None:
        """Waits while the client isn't reading."""
        if self.media_type is None:
            self.media_type = media_type
            headers = self.headers() | {
                "content-type": media_type,
                "cache-control": "no-store",
                "x-accel-buffering": "no",  # or nginx would hold the stream back
            }
            raw = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
            await self._send({"type": "http.response.start", "status": 200, "headers": raw})
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def write_event(self, event: Mapping[str, object]) -> None:
        await self.write(_EVENTS, f"data: {json.dumps(event)}\n\n".encode())

    def headers(self) -> dict[str, str]:
        request_id = self.call.caller.request_id or self.call.record.request_id
        return {"x-request-id": request_id} | profile_headers(self.call.record.profile())

    async def watch_client(self) -> NoReturn:
        await self._body_ended.wait()
        while (await self.request.receive())["type"] != "http.disconnect":
            pass
        raise errors.gone()


class CallRoute:
    """Runs `work` as a call. It returns a whole response, or else None, having written one."""

    def __init__(
        self,
        api: Api,
        task: Task.ValueType,
        work: Callable[[Exchange], Coroutine[Any, Any, Response | None]],
    ) -> None:
        self._api = api
        self._task = task
        self._work = work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, exchange = Request(scope, receive), None
        try:
            with errors.as_call_errors():
                async with self._api.open(caller_of(request), self._task) as call:
                    exchange = Exchange(self._api, call, request, send)
                    response = await alongside(self._work(exchange), exchange.watch_client())
        except CallError as error:
            if exchange and exchange.media_type:
                return await _break_off(exchange, error)
            response = errors.response(error)
        if response is None:
            return await send({"type": "http.response.body"})
        response.headers.update(exchange.headers() if exchange else {})
        return await response(scope, receive, send)


async def _break_off(exchange: Exchange, error: CallError) -> None:
    """The reply is left unfinished, so the connection closes and no client takes it for whole."""
    if exchange.media_type == _EVENTS:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PARTING_S):
                await exchange.write_event({"type": "error", "error": errors.describe(error)})
