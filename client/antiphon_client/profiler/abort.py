"""Cancels a call in the middle of its audio, and checks what that leaves behind."""

import asyncio
import itertools
import uuid

import grpc

from antiphon.v1 import operations_pb2 as operations
from antiphon_client import AntiphonError, AsyncClient, SynthesisAudio, SynthesisConfig
from antiphon_client.profiler.report import Check
from antiphon_client.profiler.workload import TEXTS, WorkloadError

# The server's step counts can be half a second old.
_SETTLE_S = 0.75
# How long a cancelled stream has to deliver what was already on its way, and end.
_END_S = 5.0
_STEPS = ("prefill", "decode", "synth")


async def abort_check(client: AsyncClient, model: str, timeout_s: float) -> list[Check]:
    """Uses CancelRequest: after a client's own cancel, gRPC would hide whatever else was sent."""
    before = await client.get_status(timeout_s=timeout_s)
    config = SynthesisConfig(model=model, request_id=f"abort-check-{uuid.uuid4().hex}")
    # The text never ends, so however fast the model is, the call is at work when it is cancelled.
    text = itertools.repeat(TEXTS["long"] + " ")
    async with client.stream_synthesize(text, config, timeout_s=timeout_s) as stream:
        async for event in stream:
            if isinstance(event, SynthesisAudio):
                received = len(event.data)
                break
        else:
            raise WorkloadError("--abort-check got no audio to interrupt")
        await client.cancel_request(config.request_id, timeout_s=timeout_s)
        record = await client.get_request(config.request_id, timeout_s=timeout_s)
        ending = "OK"
        try:
            async with asyncio.timeout(_END_S):
                async for event in stream:
                    received += len(event.data) if isinstance(event, SynthesisAudio) else 0
        except AntiphonError as error:
            ending = error.code.name
        except TimeoutError:
            ending = f"no status in {_END_S:g} s"

    # A step that was under way may finish, and a slow model must have time to show another.
    step_ms = max(
        (stage.max_ms for stage in record.profile.stages if stage.name in _STEPS), default=0
    )
    await asyncio.sleep(_SETTLE_S + 2 * step_ms / 1000)
    settled = await client.get_status(timeout_s=timeout_s)
    await asyncio.sleep(_SETTLE_S + 2 * step_ms / 1000)
    after = await client.get_status(timeout_s=timeout_s)

    stale = max(0, received - record.profile.counters["bytes"])
    steps = _steps(after, model) - _steps(settled, model)
    state = operations.RequestState.Name(record.state).removeprefix("REQUEST_STATE_")
    return [
        Check(
            "abort_nothing_stale",
            not stale and ending == grpc.StatusCode.CANCELLED.name,
            f"{stale} bytes were sent after the cancel; the stream ended with {ending}",
        ),
        Check(
            "abort_work_stopped",
            not steps and record.state == operations.REQUEST_STATE_CANCELLED,
            f"the call is {state}, and the model then ran {steps} steps",
        ),
        _ledger_check(before, after, model),
    ]


def _steps(status: operations.GetStatusResponse, model: str) -> int:
    return sum(worker.steps for worker in status.workers if worker.model == model)


def _ledger_check(
    before: operations.GetStatusResponse, after: operations.GetStatusResponse, model: str
) -> Check:
    def account(status: operations.GetStatusResponse) -> dict[str, int]:
        workers = [worker for worker in status.workers if worker.model == model]
        return {
            "active calls": sum(worker.active for worker in workers),
            "queued calls": sum(worker.queued for worker in workers),
            "restarts": sum(worker.restarts for worker in workers),
            **{f"{entry.resource} reserved": entry.reserved_bytes for entry in status.ledger},
        }

    old, new = account(before), account(after)
    changes = [f"{k} went from {old[k]} to {new.get(k)}" for k in old if old[k] != new.get(k)]
    return Check(
        "abort_ledger", not changes, "; ".join(changes) or "slots and reservations are as they were"
    )
