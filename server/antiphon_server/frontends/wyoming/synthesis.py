"""`synthesize`, and the stream from `synthesize-start` to `synthesize-stop`."""

from collections.abc import AsyncIterator

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStopped,
    SynthesizeVoice,
)

from antiphon.v1 import synthesis_pb2 as pb
from antiphon.v1.operations_pb2 import TASK_SYNTHESIS
from antiphon_server.calls.api import Api
from antiphon_server.calls.synthesis import raise_if_failed
from antiphon_server.calls.validation import check_whole_text
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.wyoming.catalogue import model_and_voice
from antiphon_server.frontends.wyoming.connection import Connection, parse

_WIDTH_BYTES = 2


async def speak(connection: Connection, first: Event) -> None:
    api, streamed, rate_hz = connection.api, first.type == "synthesize-start", 0

    async def send(response: pb.StreamSynthesizeResponse) -> None:
        nonlocal rate_hz
        match response.WhichOneof("event"):
            case "started":
                rate_hz = response.started.format.sample_rate_hz
                await connection.send(AudioStart(rate_hz, _WIDTH_BYTES, channels=1))
            case "audio":
                await connection.send(AudioChunk(rate_hz, _WIDTH_BYTES, 1, response.audio.data))
            case "segment_end":
                raise_if_failed(response.segment_end)
            case "profile":
                await connection.send(AudioStop())
                if streamed:
                    await connection.send(SynthesizeStopped())

    async with api.open(connection.caller(first.type), TASK_SYNTHESIS) as call:
        requests = _streamed(connection, first) if streamed else _whole(api, first)
        await api.stream_synthesize(call, requests, send)


async def _whole(api: Api, event: Event) -> AsyncIterator[pb.StreamSynthesizeRequest]:
    request = parse(Synthesize, event)
    check_whole_text(request.text, api.node.config.limits)
    yield _config(api, request)
    yield _text(request.text)


async def _streamed(
    connection: Connection, start: Event
) -> AsyncIterator[pb.StreamSynthesizeRequest]:
    yield _config(connection.api, parse(SynthesizeStart, start))
    has_text = False
    while True:
        event = await connection.expect("synthesize-chunk", "synthesize", "synthesize-stop")
        if event.type == "synthesize-stop":
            return
        # `synthesize` repeats the chunks, for servers that can't stream.
        if event.type == "synthesize-chunk" or not has_text:
            text = parse(SynthesizeChunk, event).text
            has_text |= bool(text)
            yield _text(text)


def _config(api: Api, request: Synthesize | SynthesizeStart) -> pb.StreamSynthesizeRequest:
    if request.text_format not in (None, "text", "ssml"):
        message = "text_format: only `text` and `ssml` are read; send one of those"
        raise CallError(Reason.UNSUPPORTED_OPTION, message)
    wanted = request.voice or SynthesizeVoice()
    model, voice = model_and_voice(api, ".".join(filter(None, (wanted.name, wanted.speaker))))
    config = pb.SynthesisConfig(model=model, voice=voice, language=wanted.language or "")
    return pb.StreamSynthesizeRequest(config=config)


def _text(text: str) -> pb.StreamSynthesizeRequest:
    return pb.StreamSynthesizeRequest(text=pb.Text(text=text))
