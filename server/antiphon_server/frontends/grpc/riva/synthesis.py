"""RivaSpeechSynthesis, translated to and from the call layer's synthesis."""

from collections.abc import AsyncIterator, Iterable

from riva.client.proto import riva_tts_pb2 as tts

from antiphon.v1 import synthesis_pb2 as pb
from antiphon.v1.operations_pb2 import TASK_SYNTHESIS
from antiphon_server.calls import choice
from antiphon_server.calls.api import Api
from antiphon_server.calls.synthesis import raise_if_failed
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.grpc.boundary import Rpc
from antiphon_server.frontends.grpc.riva import names, unhonoured
from antiphon_server.frontends.grpc.riva.wire import audio_format
from antiphon_server.node import Node
from antiphon_server.records.record import Record

_FIXED_FOR_A_STREAM = ("voice_name", "language_code", "encoding", "sample_rate_hz")


class RivaSynthesis:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def Synthesize(self, rpc: Rpc) -> tts.SynthesizeSpeechResponse:
        async with rpc.call(TASK_SYNTHESIS) as call:
            request = rpc.request()
            unhonoured.report(call.record, unhonoured.in_synthesis(request))
            ours = pb.SynthesizeRequest(
                config=_config(self._api.node, request, call.record), text=request.text
            )
            reply = await self._api.synthesize(call, ours)
        request_id = request.id.value or reply.profile.request_id
        return _response(reply.audio, reply.words, reply.format.sample_rate_hz, request_id)

    async def SynthesizeOnline(self, rpc: Rpc) -> None:
        async with rpc.call(TASK_SYNTHESIS) as call:
            stream = _Stream(self._api.node, rpc, call.record)
            await self._api.stream_synthesize(call, stream.events(), stream.send)

    async def GetRivaSynthesisConfig(self, rpc: Rpc) -> tts.RivaSynthesisConfigResponse:
        reply = tts.RivaSynthesisConfigResponse()
        models = names.described(self._api.node, TASK_SYNTHESIS, rpc.request().model_name)
        for name, model in models.items():
            # Clients read this as a list of voices named `voice_name.subvoice`.
            parameters = {
                "voice_name": name,
                "subvoices": ",".join(f"{voice}:{n}" for n, voice in enumerate(model.voices)),
                "language_code": ",".join(model.languages),
                "sample_rate": str(model.sample_rate_hz),
            }
            reply.model_config.add(model_name=name, parameters=parameters)
        return reply


class _Stream:
    """Both directions of one SynthesizeOnline call."""

    def __init__(self, node: Node, rpc: Rpc, record: Record) -> None:
        self._node = node
        self._record = record
        self._rpc = rpc
        self._id = ""
        self._rate_hz = 0
        self._words: list[pb.SpokenWord] = []
        """They go out with the next audio."""

    async def events(self) -> AsyncIterator[pb.StreamSynthesizeRequest]:
        first = None
        async for request in self._rpc.requests():
            unhonoured.report(self._record, unhonoured.in_synthesis(request))
            if first is None:
                first, self._id = request, request.id.value
                yield pb.StreamSynthesizeRequest(config=_config(self._node, request, self._record))
            _check_unchanged(first, request)
            # Each request is a whole sentence or more, and its sender may wait to hear it.
            yield pb.StreamSynthesizeRequest(text=pb.Text(text=request.text))
            yield pb.StreamSynthesizeRequest(flush=pb.Flush())

    async def send(self, event: pb.StreamSynthesizeResponse) -> None:
        raise_if_failed(event.segment_end)
        if event.HasField("started"):
            self._id = self._id or event.started.request_id
            self._rate_hz = event.started.format.sample_rate_hz
            await self._rpc.accept()
        elif event.HasField("words"):
            self._words += event.words.words
        elif event.HasField("audio"):  # and no heartbeats: clients take any response as audio
            words, self._words = self._words, []
            await self._rpc.send(_response(event.audio.data, words, self._rate_hz, self._id))


def _response(
    audio: bytes, words: Iterable[pb.SpokenWord], rate_hz: int, request_id: str
) -> tts.SynthesizeSpeechResponse:
    response = tts.SynthesizeSpeechResponse(audio=audio, id={"value": request_id})
    for word in words:
        if word.end_sample_offset > word.sample_offset:
            response.meta.words.add(
                word=word.text.strip(),
                start_time=round(word.sample_offset * 1000 / rate_hz),
                end_time=round(word.end_sample_offset * 1000 / rate_hz),
            )
    return response


def _config(node: Node, request: tts.SynthesizeSpeechRequest, record: Record) -> pb.SynthesisConfig:
    model, voice = names.synthesis_voice(node, request.voice_name)
    config = pb.SynthesisConfig(
        model=model,
        language=request.language_code,
        format=audio_format(request.encoding, request.sample_rate_hz),
    )
    if (prompt := request.zero_shot_data).audio_prompt:
        config.reference.audio, config.reference.text = prompt.audio_prompt, prompt.transcript
    else:
        config.voice = voice
    if request.enable_word_time_offsets:
        config.word_times = (
            choice.synthesis_pool(node, config).serving().model.capabilities.word_times
        )
        unhonoured.report(record, [] if config.word_times else ["enable_word_time_offsets"])
    return config


def _check_unchanged(
    first: tts.SynthesizeSpeechRequest, later: tts.SynthesizeSpeechRequest
) -> None:
    for field in _FIXED_FOR_A_STREAM:
        if (value := getattr(later, field)) and value != getattr(first, field):
            message = f"{field} can't change within a stream; open another for the new one"
            raise CallError(Reason.INVALID_EVENT, message)
