"""SynthesisService: validate, admit, and hand the call to `SynthesisCall`."""

from collections.abc import AsyncIterator

from antiphon.v1 import synthesis_pb2 as pb
from antiphon.v1.common_pb2 import FINISH_REASON_ERROR
from antiphon.v1.operations_pb2 import TASK_SYNTHESIS
from antiphon.worker.v1.worker_pb2 import LoadResponse
from antiphon_server.calls import validation
from antiphon_server.calls.live import Call
from antiphon_server.calls.outlet import Outlet
from antiphon_server.calls.synthesis import Response, SynthesisCall
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.grpc.boundary import Context, first_event, profiled
from antiphon_server.node import Node
from antiphon_server.records.stages import Stage
from antiphon_server.scheduling.pool import Pool


class SynthesisService:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._limits = node.config.limits

    async def Synthesize(
        self, request: pb.SynthesizeRequest, context: Context
    ) -> pb.SynthesizeResponse:
        audio = bytearray()

        async def collect(response: Response) -> None:
            audio.extend(response.audio.data)
            raise_if_failed(response.segment_end)

        async with profiled(context, self._node.calls, TASK_SYNTHESIS) as call:
            pool, engine, config = await validate(self._node, call, request.config, request.text)
            async with call.admitted(pool, config.priority, unary=True) as placement:
                speech = SynthesisCall(
                    config, engine, self._limits, call.record, placement, collect, streaming=False
                )
                await speech.run_whole(request.text)
        profile = call.record.profile()
        return pb.SynthesizeResponse(audio=bytes(audio), format=config.format, profile=profile)

    async def StreamSynthesize(
        self, events: AsyncIterator[pb.StreamSynthesizeRequest], context: Context
    ) -> None:
        async with profiled(context, self._node.calls, TASK_SYNTHESIS) as call:
            record = call.record
            with record.stage(Stage.INPUT_WAIT):
                given = await first_event(events, self._limits.first_message_timeout_s)
            pool, engine, config = await validate(self._node, call, given)
            async with call.admitted(pool, config.priority, unary=False) as placement:
                outlet = Outlet(Response, context.write, record, placement, self._limits)
                speech = SynthesisCall(
                    config, engine, self._limits, record, placement, outlet.send, streaming=True
                )
                started = pb.SynthesisStarted(
                    request_id=record.request_id,
                    model=pool.name,
                    voice=config.voice,
                    format=config.format,
                    seed=config.seed,
                )
                await outlet.stream(
                    Response(started=started),
                    lambda: speech.run(events),
                    lambda: Response(heartbeat=pb.SynthesisHeartbeat()),
                )


def raise_if_failed(end: pb.SegmentEnd) -> None:
    """For a caller that gets only audio, and so can't be told which segment is missing."""
    if end.finish_reason == FINISH_REASON_ERROR:
        raise CallError(Reason.ENGINE_ERROR, f"segment {end.segment} failed: {end.detail}")


async def validate(
    node: Node, call: Call, given: pb.SynthesisConfig, whole_text: str | None = None
) -> tuple[Pool, LoadResponse, pb.SynthesisConfig]:
    limits = node.config.limits
    with call.record.stage(Stage.VALIDATE):
        pool = node.pool(given.model, TASK_SYNTHESIS)
        call.identify(given.request_id, pool)
        engine = pool.serving()
        config = await validation.synthesis_config(given, engine, limits)
        if whole_text is not None:
            validation.check_whole_text(whole_text, limits)
        return pool, engine, config
