"""Each refusal is an `error` that names its cause, and then the end of the connection."""

import pytest
from wyoming.asr import Transcribe
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.event import Event
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeVoice

from tests.server.frontends.wyoming.clients import connect, read_to, recording, refusal, send
from tests.support.scripted import order

START = AudioStart(16_000, 2, 1)


@pytest.mark.parametrize(
    ("messages", "code", "words"),
    [
        ([Synthesize("Hi.", SynthesizeVoice("Curt"))], "UNKNOWN_VOICE", "Kurt"),
        ([Synthesize("<p>Hi.</p>", text_format="html")], "UNSUPPORTED_OPTION", "ssml"),
        ([Synthesize(" ")], "INVALID_INPUT", "empty"),
        ([Synthesize(7)], "INVALID_EVENT", "synthesize: text"),
        ([Synthesize("Good. RAISE.")], "ENGINE_ERROR", "segment 1"),
        ([SynthesizeChunk("Hi.")], "INVALID_EVENT", "synthesize-start"),
        ([SynthesizeStart(), START], "INVALID_EVENT", "audio-start is out of order"),
        ([AudioStop()], "INVALID_EVENT", "audio-start"),
        ([Transcribe(name="eras"), *recording(bytes(999_936))], "UNKNOWN_MODEL", "ears"),
        ([Transcribe(language="fi"), START], "UNSUPPORTED_OPTION", "language"),
        ([AudioStart(1 << 40, 2, 1)], "INVALID_CONFIG", "rate"),
        ([START, AudioChunk(8000, 2, 1, bytes(320))], "INVALID_AUDIO", "rate"),
        ([AudioChunk(16_000, 3, 1, bytes(4))], "INVALID_AUDIO", "whole samples"),
        ([START, AudioChunk(16_000, 2, 1, bytes(2 << 20))], "LIMIT_EXCEEDED", "payload"),
    ],
)
async def test_a_bad_request_is_refused(client, messages, code, words):
    await send(client, *messages)
    error = await refusal(client)
    assert error.code == code and words in error.text


@pytest.mark.parametrize(
    ("data", "code"),
    [
        # As a web page could send it. The body must not be taken for a request.
        (b'POST / HTTP/1.1\r\nHost: localhost\r\n\r\n{"type": "describe"}\n', "INVALID_EVENT"),
        (b"[]\n", "INVALID_EVENT"),
        (b'{"type": "synthesize", "data_length": 2}\n[]', "INVALID_EVENT"),
        (b'{"type": "synthesize", "data": {"text": "\\ud800"}}\n', "INVALID_EVENT"),
        (b'{"type": "describe", "payload_length": -1}\n', "INVALID_EVENT"),
        (b" " * 100_000, "INVALID_EVENT"),
        (b'{"type": "synthesize", "data_length": 99999999999}\n', "LIMIT_EXCEEDED"),
    ],
    ids=lambda value: repr(value[:30]),
)
async def test_what_is_not_wyoming_is_refused(client, data, code):
    client._writer.write(data)
    assert (await refusal(client)).code == code


async def test_overload_is_refused_before_any_audio(home, client):
    voice = SynthesizeVoice("Zoe")
    await send(client, Synthesize("WAIT", voice))
    await read_to(client, "audio-start")
    async with connect(home) as other:
        await send(other, Synthesize("Bonjour.", voice))
        assert (await other.read_event()).data["code"] == "OVERLOADED"
    go = order(home.folder, "second", "always-go")
    await read_to(client, "audio-stop")
    go.unlink()


async def test_a_client_that_has_ended_its_side_is_still_answered(client):
    """As `echo '{"type": "describe"}' | nc` does, which is the usual health check."""
    await client.write_event(Event("describe"))
    client._writer.write_eof()
    assert (await client.read_event()).type == "info"
    assert await client.read_event() is None
