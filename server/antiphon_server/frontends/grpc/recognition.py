"""RecognitionService: validate, admit, and hand the call to `RecognitionCall`."""

from collections.abc import AsyncIterator

from antiphon.v1 import recognition_pb2 as pb
from antiphon.v1.operations_pb2 import TASK_RECOGNITION
from antiphon_server.calls import validation
from antiphon_server.calls.live import Call
from antiphon_server.calls.outlet import Outlet
from antiphon_server.calls.recognition import RecognitionCall, Response
from antiphon_server.frontends.grpc.boundary import Context, first_event, profiled
from antiphon_server.node import Node
from antiphon_server.records.stages import Stage
from antiphon_server.scheduling.pool import Pool


class RecognitionService:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._limits = node.config.limits

    async def Recognize(
        self, request: pb.RecognizeRequest, context: Context
    ) -> pb.RecognizeResponse:
        finals: list[pb.Transcript] = []

        async def collect(response: Response) -> None:
            if response.transcript.is_final:
                finals.append(response.transcript)

        async with profiled(context, self._node.calls, TASK_RECOGNITION) as call:
            pool, rate_hz, config = self._validate(call, request.config)
            audio = request.audio
            validation.check_audio(audio, self._limits)
            config.interim_results = False
            async with call.admitted(pool, config.priority, unary=True) as placement:
                work = RecognitionCall(
                    config, rate_hz, self._limits, call.record, placement, collect
                )
                await work.run_whole(audio)
            finals.sort(key=lambda final: (final.start_ms, final.channel))
            text = " ".join(final.text for final in finals if final.text)
            reply = pb.RecognizeResponse(text=text, transcripts=finals)
            validation.check_reply(reply.ByteSize(), self._limits, "StreamRecognize")
        reply.profile.CopyFrom(call.record.profile())
        return reply

    async def StreamRecognize(
        self, events: AsyncIterator[pb.StreamRecognizeRequest], context: Context
    ) -> None:
        async with profiled(context, self._node.calls, TASK_RECOGNITION) as call:
            record = call.record
            with record.stage(Stage.INPUT_WAIT):
                given = await first_event(events, self._limits.first_message_timeout_s)
            pool, rate_hz, config = self._validate(call, given)
            async with call.admitted(pool, config.priority, unary=False) as placement:
                outlet = Outlet(Response, context.write, record, placement, self._limits)
                work = RecognitionCall(
                    config, rate_hz, self._limits, record, placement, outlet.send
                )
                started = pb.RecognitionStarted(request_id=record.request_id, model=pool.name)
                await outlet.stream(
                    Response(started=started),
                    lambda: work.run(events),
                    lambda: Response(heartbeat=pb.RecognitionHeartbeat(settled_ms=work.settled_ms)),
                )

    def _validate(
        self, call: Call, given: pb.RecognitionConfig
    ) -> tuple[Pool, int, pb.RecognitionConfig]:
        with call.record.stage(Stage.VALIDATE):
            pool = self._node.pool(given.model, TASK_RECOGNITION)
            call.identify(given.request_id, pool)
            model = pool.serving().model
            config = validation.recognition_config(given, model, self._limits)
            return pool, model.sample_rate_hz, config
