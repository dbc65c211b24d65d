"""RivaSpeechRecognition, translated to and from the call layer's recognition."""

from collections.abc import AsyncIterator
from statistics import fmean

from riva.client.proto import riva_asr_pb2 as asr

from antiphon.v1 import recognition_pb2 as pb
from antiphon.v1.operations_pb2 import TASK_RECOGNITION, Capabilities
from antiphon_server.calls import choice
from antiphon_server.calls.api import Api
from antiphon_server.frontends.grpc.boundary import Rpc
from antiphon_server.frontends.grpc.riva import names, unhonoured
from antiphon_server.frontends.grpc.riva.finals import FinalJoiner, joined
from antiphon_server.frontends.grpc.riva.wire import audio_format
from antiphon_server.node import Node
from antiphon_server.records.record import Record


class RivaRecognition:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def Recognize(self, rpc: Rpc) -> asr.RecognizeResponse:
        async with rpc.call(TASK_RECOGNITION) as call:
            request = rpc.request()
            request_id, config = (
                request.id.value,
                _config(self._api.node, call.record, request.config),
            )
            answer = self._api.recognize(
                call, pb.RecognizeRequest(config=config, audio=request.audio)
            )
            del request  # so that the audio is held once
            reply = await answer
        # One result a channel, and one for silence: many callers read only `results[0]`.
        finals = list(reply.transcripts) or [pb.Transcript()]
        results = [
            asr.SpeechRecognitionResult(
                alternatives=[_alternative(joined([f for f in finals if f.channel == channel]))],
                channel_tag=channel + 1,
                audio_processed=reply.profile.audio_seconds,
            )
            for channel in sorted({final.channel for final in finals})
        ]
        request_id = request_id or reply.profile.request_id
        return asr.RecognizeResponse(results=results, id={"value": request_id})

    async def StreamingRecognize(self, rpc: Rpc) -> None:
        async with rpc.call(TASK_RECOGNITION) as call:
            stream = _Stream(self._api.node, rpc, call.record)
            await self._api.stream_recognize(call, stream.events(), stream.send)

    async def GetRivaSpeechRecognitionConfig(
        self, rpc: Rpc
    ) -> asr.RivaSpeechRecognitionConfigResponse:
        node, reply = self._api.node, asr.RivaSpeechRecognitionConfigResponse()
        wanted = names.recognition_model(node, rpc.request().model_name)
        for name, model in names.described(node, TASK_RECOGNITION, wanted).items():
            # A Riva model does one or the other, and clients filter the list by it.
            for kind in ("online", "offline"):
                parameters = {
                    "type": kind,
                    "language_code": ",".join(model.languages),
                    "sample_rate": str(model.sample_rate_hz),
                }
                reply.model_config.add(model_name=name, parameters=parameters)
        return reply


class _Stream:
    """Both directions of one StreamingRecognize call."""

    def __init__(self, node: Node, rpc: Rpc, record: Record) -> None:
        self._node = node
        self._record = record
        self._rpc = rpc
        self._id = ""
        self._joiner: FinalJoiner | None = None

    async def events(self) -> AsyncIterator[pb.StreamRecognizeRequest]:
        async for request in self._rpc.requests():
            unhonoured.report(self._record, unhonoured.in_stream(request))
            if request.HasField("streaming_config"):
                yield pb.StreamRecognizeRequest(config=self._begin(request))
            else:
                yield pb.StreamRecognizeRequest(
                    audio=pb.RecognitionAudio(data=request.audio_content)
                )
            if request.runtime_config.get("force_eou", "").lower() == "true":
                yield pb.StreamRecognizeRequest(finalize=pb.Finalize())
            del request  # it may be large, and the next long in coming

    async def send(self, event: pb.StreamRecognizeResponse) -> None:
        if event.HasField("started"):
            self._id = self._id or event.started.request_id
            await self._rpc.accept()
        if self._joiner:
            transcript = self._joiner.follow(event)
        else:
            transcript = event.transcript if event.HasField("transcript") else None
        if not (transcript or event.HasField("heartbeat")):
            return
        response = asr.StreamingRecognizeResponse(id={"value": self._id})
        if transcript:
            response.results.add(
                alternatives=[_alternative(transcript, with_words=transcript.is_final)],
                is_final=transcript.is_final,
                channel_tag=transcript.channel + 1,
                audio_processed=transcript.end_ms / 1000,
            )
        await self._rpc.send(response)

    def _begin(self, request: asr.StreamingRecognizeRequest) -> pb.RecognitionConfig:
        config = _config(self._node, self._record, request.streaming_config.config)
        config.interim_results = request.streaming_config.interim_results
        self._id = request.id.value
        # A final that is held back is shown as an interim, so a failed stream loses no text.
        if config.interim_results and not config.separate_channels:
            self._joiner = FinalJoiner()
        return config


def _config(node: Node, record: Record, given: asr.RecognitionConfig) -> pb.RecognitionConfig:
    config = pb.RecognitionConfig(
        model=names.recognition_model(node, given.model),
        language="" if given.language_code.lower() == "multi" else given.language_code,
        format=audio_format(given.encoding, given.sample_rate_hertz, given.audio_channel_count),
        separate_channels=given.enable_separate_recognition_per_channel,
    )
    # LiveKit asks for word times whatever the model, so extras that one lacks are left out.
    if description := choice.recognition_pool(node, config).description:
        can = description.model.capabilities
        unhonoured.report(record, unhonoured.in_recognition(given, can))
    else:
        can = Capabilities()
    config.word_times = given.enable_word_time_offsets and can.word_times
    for hints in given.speech_contexts:
        if can.hotwords and hints.boost >= 0:  # a negative boost asks for the opposite
            config.hotwords.extend(hints.phrases)
    if given.endpointing_config.stop_history > 0:  # Riva's clients write "unset" as -1 or 0
        config.endpoint_silence_ms = given.endpointing_config.stop_history
    return config


def _alternative(
    transcript: pb.Transcript, *, with_words: bool = True
) -> asr.SpeechRecognitionAlternative:
    words = transcript.words if with_words else []
    confidences = [word.confidence for word in words if word.HasField("confidence")]
    return asr.SpeechRecognitionAlternative(
        transcript=transcript.text,
        confidence=fmean(confidences) if confidences else 0,
        language_code=[transcript.language] if transcript.language else [],
        words=[
            asr.WordInfo(
                word=word.text,
                start_time=round(word.start_ms),
                end_time=round(word.end_ms),
                confidence=word.confidence,
            )
            for word in words
        ],
    )
