"""One client's socket: its events in, with bounds and checks, and ours out."""

import asyncio
import functools
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from pydantic import BaseModel, NonNegativeInt, TypeAdapter, ValidationError
from wyoming.error import Error
from wyoming.event import Event, Eventable, async_write_event, write_event
from wyoming.ping import Ping, Pong

from antiphon_server.calls.api import Api
from antiphon_server.calls.caller import Caller
from antiphon_server.calls.validation import check_size
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.wyoming.catalogue import describe
from antiphon_server.ports import connections
from antiphon_server.ports.intake import SMALL_BYTES, Arrival
from antiphon_server.ports.parsing import json_object

Kind = TypeVar("Kind")

LONGEST_HEADER_BYTES = 64 << 10

_LINGER_S = 15.0
"""Home Assistant reads nothing until its speaker stops, which it waits this long for."""

_REQUEST_EVENTS = {
    *("transcribe", "audio-start", "audio-chunk", "audio-stop"),
    *("synthesize", "synthesize-start", "synthesize-chunk", "synthesize-stop"),
}

_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


class _Header(BaseModel):
    type: str
    data: dict[str, Any] | None = None
    data_length: NonNegativeInt | None = None
    payload_length: NonNegativeInt | None = None


class Connection:
    """The package's own reader takes a message of any size, and a malformed one for the end."""

    def __init__(
        self,
        api: Api,
        socket: connections.Connection,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self.api = api
        self._socket = socket
        self._reader = reader
        self._writer = writer
        self._latest = Arrival(api.intake, socket.holdings)
        """Counts the last event against the server's budget, until the next is asked for."""
        # A write then ends only when the kernel has it all, so an exit after it loses nothing.
        writer.transport.set_write_buffer_limits(high=0)

    def caller(self, method: str) -> Caller:
        return Caller(
            "wyoming", f"wyoming/{method}", {}, needs_token=False, connection=self._socket
        )

    async def receive(self) -> Event | None:
        """The next event, or None at the end. `describe` and `ping` are answered on the way."""
        self._latest.count(0)
        await asyncio.sleep(0)  # or a client with many events at hand would keep the loop
        event = await self._read()
        if event and event.type == "describe":
            await self.send(describe(self.api))
        elif event and event.type == "ping":
            await self.send(Pong(parse(Ping, event).text))
        return event

    async def expect(self, *types: str) -> Event:
        """The next event of a request that is under way."""
        while event := await self.receive():
            if event.type in types:
                return event
            refuse_if_known(event, f"send {' or '.join(types)}")
        raise _gone()

    async def send(self, message: Eventable) -> None:
        if self._writer.is_closing():
            raise _gone()
        try:
            await async_write_event(message.event(), self._writer)
        except OSError:
            raise _gone() from None

    def offer(self, message: Eventable) -> None:
        """Send what a later event will replace, unless the client is behind. It never waits."""
        transport = self._writer.transport
        if not (transport.is_closing() or transport.get_write_buffer_size()):
            write_event(message.event(), encoded := io.BytesIO())
            transport.write(encoded.getvalue())

    async def fail(self, error: CallError) -> None:
        """Say why, and then end our side, since some clients ignore errors and would wait on."""
        self._latest.close()
        with suppress(CallError, OSError):
            async with asyncio.timeout(_LINGER_S):
                await self.send(Error(str(error), code=error.reason.name))
                self._writer.write_eof()
                # Closing on unread input would reset the connection, and lose the error.
                while await self._reader.read(1 << 16):
                    pass

    def close(self) -> None:
        self._latest.close()
        self._writer.transport.abort()

    async def _read(self) -> Event | None:
        limits = self.api.node.config.limits
        with _reading():
            if not (line := await self._reader.readline()):
                return None
            header = _Header.model_validate_json(line)
            data_bytes, payload_bytes = header.data_length or 0, header.payload_length or 0
            remedy = "send it in several chunks"
            most_data_bytes = limits.max_text_bytes + LONGEST_HEADER_BYTES
            check_size("an event's data", data_bytes, most_data_bytes, remedy)
            check_size("an event's payload", payload_bytes, limits.max_audio_bytes, remedy)
            self._socket.requested()
            self._socket.vouch()
            event = Event(header.type, header.data or {})
            if data_bytes:
                event.data |= json_object(await self._exactly(data_bytes), "an event's data")
            event.payload = await self._exactly(payload_bytes)
            self._latest.whole()
            return event

    async def _exactly(self, size_bytes: int) -> bytes:
        arrival, data = self._latest, bytearray()
        while size_bytes:
            arrival.progress(0)
            async with arrival.reading():
                if not (piece := await self._reader.read(size_bytes)):
                    raise _gone()
            data += piece
            size_bytes -= len(piece)
            arrival.progress(len(piece))
            held = arrival.size_bytes + 2 * len(piece)  # it is copied into the call's own message
            arrival.resize(held, large=held > 2 * SMALL_BYTES)
        return bytes(data)


def parse(kind: type[Kind], event: Event) -> Kind:
    """An event's data as one of the package's classes, whose own `from_event` checks no types."""
    try:
        parsed: Kind = _adapter(kind).validate_python(event.data)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"]))
        raise CallError(Reason.INVALID_EVENT, f"{event.type}: {field}: {first['msg']}") from None
    return parsed


def refuse_if_known(event: Event, remedy: str) -> None:
    """The protocol has a server drop events that it doesn't know. Ours hold words or audio."""
    if event.type in _REQUEST_EVENTS:
        raise CallError(Reason.INVALID_EVENT, f"{event.type} is out of order; {remedy}")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise _gone() from None
    except ValueError:
        raise CallError(
            Reason.INVALID_EVENT,
            "this port speaks Wyoming: an event starts with a line of JSON, at most "
            f"{LONGEST_HEADER_BYTES} bytes long, that has a `type`, and its data is a JSON object",
        ) from None


def _gone() -> CallError:
    return CallError(Reason.CANCELLED, "the client went away in the middle of a request")
