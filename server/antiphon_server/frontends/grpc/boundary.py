"""The one place where an error becomes a gRPC status, and where a call's trailers are set."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeAlias

import grpc
from google.rpc import error_details_pb2, status_pb2

from antiphon.v1.operations_pb2 import RequestState, Task
from antiphon.v1.profile_pb2 import Profile
from antiphon_server.calls.live import Call, LiveCalls
from antiphon_server.errors import CallError, Reason

log = logging.getLogger(__name__)

Context: TypeAlias = grpc.aio.ServicerContext[Any, Any]
Trailers: TypeAlias = list[tuple[str, str | bytes]]

_LONGEST_MESSAGE = 600
"""A message is sent twice in the trailers, percent-encoded, and clients take 8 KiB of those."""


@asynccontextmanager
async def rpc(context: Context) -> AsyncIterator[Trailers]:
    """Answer an RPC. The block may add trailing metadata to the list that it is given."""
    trailers: Trailers = []
    if caller_id := _caller_id(context):
        trailers.append(("x-request-id", caller_id))
    try:
        yield trailers
    except CallError as error:
        await _abort(context, error, trailers)
    except Exception:
        log.exception("a call failed inside the coordinator")
        fault = CallError(Reason.INTERNAL, "the server failed; its log has the traceback")
        await _abort(context, fault, trailers)
    context.set_trailing_metadata(tuple(trailers))


@asynccontextmanager
async def profiled(context: Context, calls: LiveCalls, task: Task.ValueType) -> AsyncIterator[Call]:
    """Answer an RPC that runs on a worker."""
    async with rpc(context) as trailers:
        try:
            async with calls.open(task, context.time_remaining()) as call:
                try:
                    yield call
                except (grpc.aio.InternalError, grpc.aio.UsageError):
                    # A write that meets the client's cancellation fails before this task hears.
                    raise CallError(Reason.CANCELLED, "the client went away") from None
        finally:
            profile = call.record.profile()
            trailers.append(("server-timing", _server_timing(profile)))
            _log(call, profile, _caller_id(context))


async def first_event(events: AsyncIterator[Any], timeout_s: float) -> Any:
    """A stream's config, which must come first and soon."""
    try:
        async with asyncio.timeout(timeout_s):
            event = await anext(events, None)
    except TimeoutError:
        raise CallError(Reason.TIMED_OUT, f"no config arrived within {timeout_s:g} s") from None
    if event is None or not event.HasField("config"):
        raise CallError(Reason.INVALID_EVENT, "a stream's first event must be its config")
    return event.config


def _caller_id(context: Context) -> str:
    ids = (value for key, value in context.invocation_metadata() or () if key == "x-request-id")
    return str(next(ids, ""))[:256]


def _server_timing(profile: Profile) -> str:
    figures = {"total": profile.total_ms}
    if profile.HasField("first_output_ms"):
        figures["first_output"] = profile.first_output_ms
    figures |= {stage.name: stage.total_ms for stage in profile.stages}
    return ", ".join(f"{name};dur={ms:.1f}" for name, ms in figures.items())


def _log(call: Call, profile: Profile, caller_id: str) -> None:
    record = call.record
    log.info(
        "call %r on %s %s%s after %.0f ms, with %.1f s of audio%s",
        record.request_id,
        record.model or "no model",
        RequestState.Name(record.state).removeprefix("REQUEST_STATE_").lower(),
        f" ({record.error.name})" if record.error else "",
        profile.total_ms,
        profile.audio_seconds,
        f"; x-request-id {caller_id!r}" if caller_id else "",
        extra={
            "fields": {
                "request_id": record.request_id,
                "x_request_id": caller_id,
                "trace_id": record.trace_id,
                "model": record.model,
                "outcome": record.outcome,
                "total_ms": round(profile.total_ms, 1),
                "first_output_ms": record.first_output_at and round(profile.first_output_ms, 1),
                "audio_seconds": round(profile.audio_seconds, 3),
            }
        },
    )


async def _abort(context: Context, error: CallError, trailers: Trailers) -> None:
    code, message = error.reason.code, str(error)[:_LONGEST_MESSAGE]
    status = status_pb2.Status(code=code.value[0], message=message)
    status.details.add().Pack(
        error_details_pb2.ErrorInfo(reason=error.reason.name, domain="antiphon")
    )
    trailers.append(("grpc-status-details-bin", status.SerializeToString()))
    if error.retry_after_s is not None:
        trailers.append(("grpc-retry-pushback-ms", str(round(error.retry_after_s * 1000))))
    await context.abort(code, message, tuple(trailers))
