"""The `wyoming` package's client, making the requests that Home Assistant makes."""

import numpy as np
import pytest
from wyoming.asr import Transcribe, Transcript
from wyoming.audio import AudioStart, AudioStop
from wyoming.event import Event
from wyoming.info import Describe, Info
from wyoming.ping import Ping
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStop,
    SynthesizeVoice,
)

from tests.server.frontends.wyoming.clients import audio_of, chunks, read_to, recording, send
from tests.support.harness import eventually
from tests.support.scripted import expected_pcm, pcm_config, speech


def last_profile(server):
    return server.client.get_request(server.client.list_requests()[0].request_id).profile


async def test_one_program_of_each_kind_lists_every_model_and_voice(client):
    await send(client, Describe())
    info = Info.from_event(await client.read_event())
    (tts,), (asr,) = info.tts, info.asr
    assert {voice.name: voice.languages for voice in tts.voices} == {
        "Ada": ["en-US"],
        "Bo": ["en-US", "de"],
        "Kurt": ["de"],
        "second.Ada": ["en-GB"],
        "Zoe": ["fr"],
    }
    assert [(model.name, model.languages) for model in asr.models] == [("ears", ["en", "de"])]
    assert tts.supports_synthesize_streaming and asr.supports_transcript_streaming
    assert all(part.installed for part in (tts, asr, *tts.voices, *asr.models))


async def test_a_whole_text_is_spoken(home, client):
    await send(client, Synthesize("One. Three."))
    events = await read_to(client, "audio-stop")
    assert AudioStart.from_event(events[0]) == AudioStart(16_000, 2, 1)
    assert audio_of(events) == expected_pcm(last_profile(home).seed, 3, 5)


async def test_streamed_text_is_spoken_early_and_only_once(home, client):
    await send(client, SynthesizeStart(), SynthesizeChunk("On"), SynthesizeChunk("e. Thr"))
    events = await read_to(client, "audio-chunk")
    await send(client, SynthesizeChunk("ee."), Synthesize("One. Three."), SynthesizeStop())
    events += await read_to(client, "synthesize-stopped")
    assert events[-2].type == "audio-stop"
    assert audio_of(events) == expected_pcm(last_profile(home).seed, 3, 5)


async def test_a_stream_that_has_only_the_whole_text_loses_nothing(home, client):
    await send(client, SynthesizeStart(), Synthesize("One."), SynthesizeStop())
    events = await read_to(client, "synthesize-stopped")
    assert audio_of(events) == expected_pcm(last_profile(home).seed, 3)


@pytest.mark.parametrize(
    ("voice", "model"),
    [
        (SynthesizeVoice(name="ada"), "first"),
        (SynthesizeVoice(name="second.Ada"), "second"),
        (SynthesizeVoice(name="second", speaker="Ada"), "second"),
        (SynthesizeVoice(name="second"), "second"),
        (SynthesizeVoice(name="Zoe"), "second"),
        (SynthesizeVoice(language="fr_FR"), "second"),
    ],
)
async def test_a_voice_or_a_language_chooses_the_model(home, client, voice, model):
    await send(client, Synthesize("A.", voice))
    await read_to(client, "audio-stop")
    assert last_profile(home).model == model


async def test_text_arrives_while_somebody_speaks_and_whole_at_the_end(home, client):
    pcm = speech(1.5, 0.2)
    *audio, stop = recording(pcm)
    await send(client, Transcribe(language="de-DE"), *audio)
    early = await read_to(client, "transcript-chunk")
    await send(client, stop)
    *_, last_chunk, whole, _ = early + await read_to(client, "transcript-stop")
    expected = home.client.recognize(pcm, pcm_config())
    assert early[0].type == "transcript-start" and len(expected.transcripts) == 2
    assert Transcript.from_event(whole) == Transcript(expected.text, language="de")
    assert last_chunk.data["text"] == expected.text


@pytest.mark.parametrize("width", [2, 4])
async def test_audio_needs_no_announcement_and_may_be_wide_or_stereo(home, client, width):
    pcm = speech(0.2)
    samples = np.frombuffer(pcm, "<i2").astype(f"<i{width}") << 8 * (width - 2)
    await send(client, *chunks(samples.repeat(2).tobytes(), (16_000, width, 2)), AudioStop())
    heard = (await read_to(client, "transcript"))[-1].data["text"]
    assert heard == home.client.recognize(pcm, pcm_config()).text != ""


async def test_silence_gives_an_empty_transcript(client):
    await send(client, *recording(bytes(16_000)))
    assert (await read_to(client, "transcript"))[-1].data["text"] == ""


async def test_names_and_then_terms_are_hotwords_for_one_request(home, client):
    hints = Transcribe(transcript_names=["Lamp"], transcript_terms=["dim", "toggle"])
    await send(client, hints, *recording(speech(0.2)))
    assert (await read_to(client, "transcript"))[-1].data["text"].startswith("Lamp0 Lamp1")
    assert last_profile(home).notices == ["the model took 2 of the 3 names and terms"]
    await send(client, *recording(speech(0.2)))
    assert (await read_to(client, "transcript"))[-1].data["text"].startswith("word0 word1")


async def test_names_that_the_model_has_no_room_for_are_left_out(home, client):
    await send(client, Transcribe(transcript_names=["Lamp", "TOO-MANY"]), *recording(speech(0.2)))
    assert (await read_to(client, "transcript"))[-1].data["text"].startswith("Lamp0 Lamp1")
    assert last_profile(home).notices == ["the model took the first 1 of the 2 hotwords"]


async def test_a_ping_is_answered_and_a_strange_event_dropped_inside_a_request(client):
    await send(client, SynthesizeStart())
    await client.write_event(Event("from-the-future", {"a": 1}, b"payload"))
    await send(client, Ping("there?"))
    assert (await read_to(client, "pong"))[-1].data == {"text": "there?"}
    await send(client, SynthesizeChunk("A."), SynthesizeStop())
    assert audio_of(await read_to(client, "synthesize-stopped"))


@pytest.mark.parametrize("request_", [Synthesize("Long enough. " * 5000), SynthesizeStart()])
async def test_hanging_up_stops_the_work(home, client, request_):
    await send(client, request_)
    await read_to(client, "audio-start")
    request_id = home.client.list_requests()[0].request_id
    await client.disconnect()
    assert eventually(lambda: home.client.get_request(request_id).error_reason) == "CANCELLED"
