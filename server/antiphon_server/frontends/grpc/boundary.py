"""Where an RPC meets the call layer: its messages are parsed, and its error becomes a status."""

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NoReturn, TypeAlias

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from google.rpc import error_details_pb2, status_pb2

from antiphon.v1.operations_pb2 import Task
from antiphon_server.calls.api import Api
from antiphon_server.calls.caller import Caller
from antiphon_server.calls.headers import profile_headers
from antiphon_server.calls.live import Call
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.grpc.inflow import Inflow, Inflows
from antiphon_server.ports.intake import SMALL_BYTES, Holding
from antiphon_server.ports.parsing import check_fields

log = logging.getLogger(__name__)

Context: TypeAlias = grpc.aio.ServicerContext[Any, Any]
Trailers: TypeAlias = list[tuple[str, str | bytes]]

_LONGEST_MESSAGE = 600
"""A message is sent twice in the trailers, percent-encoded, and clients take 8 KiB of those."""


class Rpc:
    """One RPC, as a servicer's method sees it."""

    def __init__(
        self, api: Api, method: MethodDescriptor, context: Context, inflows: Inflows
    ) -> None:
        name = f"{method.containing_service.full_name}/{method.name}"
        metadata = context.invocation_metadata()
        if not (inflow := inflows.find(metadata)):
            raise asyncio.CancelledError  # as gRPC is about to, since the client has gone
        self.caller = caller_of(name, metadata, inflow, context.time_remaining())
        self.trailers = first_trailers(self.caller)
        self._api = api
        self._context = context
        self._kind = GetMessageClass(method.input_type)
        self._inflow = inflow
        self._unparsed = b""
        self._first = Holding(api.intake, inflow.connection.holdings)
        self._latest = Holding(api.intake, inflow.connection.holdings)

    def end(self, reply: Message | None) -> None:
        self._first.close()
        self._latest.close()
        self._inflow.on_refusal = lambda _: None
        if reply:
            self._inflow.reply(reply.ByteSize())

    @asynccontextmanager
    async def call(self, task: Task.ValueType) -> AsyncIterator[Call]:
        """Run the block as a call, which has a record, a profile and a line in the log."""
        call = None
        try:
            async with self._api.open(self.caller, task) as call:
                self._inflow.on_refusal = call.interrupt
                try:
                    yield call
                except (grpc.aio.InternalError, grpc.aio.UsageError):
                    # A write that meets the client's cancellation fails before this task hears.
                    raise CallError(Reason.CANCELLED, "the client went away") from None
        finally:
            if call:
                self.trailers += profile_headers(call.record.profile()).items()

    async def receive(self) -> None:
        """Wait for a unary RPC's request."""
        try:
            arrived = await self._read()
        except CallError as error:
            self._api.access.on_refusal(error.reason)
            raise
        if not arrived:
            raise CallError(Reason.INVALID_EVENT, "the call ended without its request")

    def request(self) -> Any:
        """A unary RPC's request. It is given once and not kept here, but counts until the end."""
        return self._parse(self._first)

    async def requests(self) -> AsyncIterator[Any]:
        """A stream's requests. The first counts until the end, and any other until it is used."""
        if not await self._read():
            return
        yield self.request()
        while await self._read():
            yield self._parse(self._latest, copies=2)  # its reader takes the audio out of it
            self._latest.count(0)

    async def send(self, response: Message) -> None:
        await self._context.write(response)

    async def accept(self) -> None:
        """Send the headers, which otherwise wait for the first response."""
        await self._context.send_initial_metadata(())

    async def _read(self) -> bool:
        async with self._inflow.reading():
            data = await self._context.read()
        self._unparsed = data if isinstance(data, bytes) else b""
        return isinstance(data, bytes)

    def _parse(self, holding: Holding, copies: int = 1) -> Message:
        data, self._unparsed = self._unparsed, b""
        self._inflow.take()
        holding.resize(copies * len(data), large=len(data) > SMALL_BYTES)
        check_fields(data, self._kind)
        try:
            return self._kind.FromString(data)
        except DecodeError:
            raise CallError(
                Reason.INVALID_EVENT,
                f"the message is not a valid {self._kind.DESCRIPTOR.full_name}; check that every "
                "string in it is UTF-8, and that the client was built from this server's protos",
            ) from None


def add_service(
    server: grpc.aio.Server, api: Api, inflows: Inflows, service: ServiceDescriptor, to: object
) -> None:
    """Serve each method with the one of that name on `to`, which takes an `Rpc`."""
    handlers = {m.name: _handler(api, inflows, m, getattr(to, m.name)) for m in service.methods}
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(service.full_name, handlers)]
    )


def _handler(
    api: Api,
    inflows: Inflows,
    method: MethodDescriptor,
    answer: Callable[[Rpc], Awaitable[Message | None]],
) -> Any:
    async def handle(_requests: object, context: Context) -> Message | None:
        rpc, reply = Rpc(api, method, context, inflows), None
        try:
            if not method.client_streaming:
                await rpc.receive()
            reply = await answer(rpc)
        except CallError as error:
            # Its frames hold the request, in a cycle that would wait for the collector.
            traceback.clear_frames(error.__traceback__)
            await abort(context, error, rpc.trailers)
        except Exception:
            log.exception("a call failed inside the coordinator")
            fault = CallError(Reason.INTERNAL, "the server failed; its log has the traceback")
            await abort(context, fault, rpc.trailers)
        finally:
            rpc.end(reply)
        context.set_trailing_metadata(tuple(rpc.trailers))
        return reply

    # Every request is read as a stream of bytes. gRPC's own unary handlers keep two more copies
    # of it until the call ends, and answer one that can't be parsed with UNKNOWN.
    serialize = GetMessageClass(method.output_type).SerializeToString
    if method.server_streaming:
        return grpc.stream_stream_rpc_method_handler(handle, response_serializer=serialize)
    return grpc.stream_unary_rpc_method_handler(handle, response_serializer=serialize)


def caller_of(
    method: str, metadata: Any, inflow: Inflow | None, timeout_s: float | None = None
) -> Caller:
    """Of a header that is repeated, the first counts."""
    headers = {key: value for key, value in reversed(metadata or ()) if isinstance(value, str)}
    return Caller(
        "grpc", method, headers, timeout_s, connection=inflow.connection if inflow else None
    )


def first_trailers(caller: Caller) -> Trailers:
    return [("x-request-id", caller.request_id)] if caller.request_id else []


async def abort(context: Context, error: CallError, trailers: Trailers) -> NoReturn:
    code, message = error.reason.code, str(error)[:_LONGEST_MESSAGE]
    status = status_pb2.Status(code=code, message=message)
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason=error.reason.name, domain="antiphon")
    )
    trailers.append(("grpc-status-details-bin", status.SerializeToString()))
    if error.retry_after_s is not None:
        trailers.append(("grpc-retry-pushback-ms", str(round(error.retry_after_s * 1000))))
    await context.abort(grpc.StatusCode[code.name], message, tuple(trailers))
