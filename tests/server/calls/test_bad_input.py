import io
import math
import wave

import grpc
import pytest

from antiphon.v1.synthesis_pb2 import StreamSynthesizeRequest, Text
from antiphon.v1.synthesis_pb2_grpc import SynthesisServiceStub
from antiphon_client import (
    AudioFormat,
    RecognitionConfig,
    Reference,
    Sampling,
    SegmentEnd,
    SynthesisConfig,
)
from tests.support.scripted import failing, of, pcm_config, speech


def wav(seconds, level=3000):
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(level.to_bytes(2, "little") * 16_000 * seconds)
    return data.getvalue()


@pytest.mark.parametrize(
    ("fields", "reason", "words"),
    [
        ({"voice": "Adda"}, "UNKNOWN_VOICE", "Ada"),
        ({"voice": "x" * 100_000}, "UNKNOWN_VOICE", "Kurt"),
        ({"language": "Klingon"}, "UNSUPPORTED_OPTION", "language"),
        ({"voice": "kurt", "language": "en"}, "UNSUPPORTED_OPTION", "only de"),
        ({"speed": 1.5}, "UNSUPPORTED_OPTION", "speed"),
        ({"instruction": "whisper"}, "UNSUPPORTED_OPTION", "instruction"),
        ({"options": {"mod": "calm"}}, "UNSUPPORTED_OPTION", "'mood'"),
        ({"options": {"mood": "x"}}, "INVALID_CONFIG", "calm, Bright"),
        ({"options": {"gain": "nan"}}, "INVALID_CONFIG", "0 to 2"),
        ({"sampling": Sampling(temperature=math.nan)}, "INVALID_CONFIG", "temperature"),
        ({"sampling": Sampling(max_steps=0)}, "INVALID_CONFIG", "max_steps"),
        ({"max_lead_ms": -1}, "INVALID_CONFIG", "max_lead_ms"),
        ({"priority": 9}, "INVALID_CONFIG", "priority"),
        ({"format": AudioFormat(sample_rate_hz=100)}, "INVALID_CONFIG", "sample_rate_hz"),
        ({"request_id": "x" * 300}, "LIMIT_EXCEEDED", "request_id"),
        ({"reference": Reference(audio=b"not audio at all")}, "INVALID_AUDIO", "reference.audio"),
        ({"reference": Reference(text="no audio")}, "INVALID_AUDIO", "reference.audio"),
        ({"reference": Reference(audio=wav(1, level=3))}, "INVALID_AUDIO", "audio: it is silent"),
        ({"reference": Reference(audio=wav(6))}, "LIMIT_EXCEEDED", "5 s"),
        ({"reference": Reference(audio=wav(1)), "voice": "Bo"}, "INVALID_CONFIG", "not both"),
    ],
)
def test_a_bad_synthesis_config_is_refused_by_name_before_started(client, fields, reason, words):
    with failing("INVALID_ARGUMENT", reason, words):
        next(client.stream_synthesize("Hi.", SynthesisConfig(**fields)))
    assert client.synthesize("The server carries on.").audio


@pytest.mark.parametrize(
    ("fields", "reached"),
    [
        ({"voice": " BO "}, "voice=Bo language= "),
        *(({"language": name}, "voice=Ada language=en-US") for name in ("en", "en_us", "English")),
        ({"language": "German"}, "voice=Kurt language=de"),
        ({"options": {"mood": "bright"}}, "{'mood': 'Bright'}"),
        ({"sampling": Sampling(temperature=0)}, "temperature=0.0"),
        (
            {"reference": Reference(audio=wav(2))},
            "voice= language= options={} temperature=None reference=16000",
        ),
    ],
)
def test_settings_reach_the_engine_in_its_own_spelling(client, fields, reached):
    (end,) = of(SegmentEnd, client.stream_synthesize("Hi.", SynthesisConfig(**fields)))
    assert reached in end.normalized_text


@pytest.mark.parametrize(
    ("text", "reason", "words"),
    [
        (" \n", "INVALID_INPUT", "empty"),
        ("REFUSE", "INVALID_INPUT", "can't be spoken"),
        ("a" * 100_001, "LIMIT_EXCEEDED", "100000"),
        ("Too much for one reply. " * 40, "LIMIT_EXCEEDED", "StreamSynthesize"),
    ],
    ids=["empty", "refused", "long text", "long reply"],
)
def test_a_bad_text_is_refused(client, text, reason, words):
    with failing("INVALID_ARGUMENT", reason, words):
        client.synthesize(text)


@pytest.mark.parametrize(
    ("audio", "config", "reason", "words"),
    [
        (b"these bytes are not audio" * 9, RecognitionConfig(), "INVALID_AUDIO", "encoding"),
        (wav(1)[:30], RecognitionConfig(), "INVALID_AUDIO", "cut off"),
        (bytes(3 << 20), pcm_config(), "LIMIT_EXCEEDED", "stream"),
        (wav(41), RecognitionConfig(), "LIMIT_EXCEEDED", "BATCH"),
        (b"", pcm_config(word_times=True), "UNSUPPORTED_OPTION", "word_times"),
        (b"", pcm_config(language="fr"), "UNSUPPORTED_OPTION", "en, de"),
        (b"", pcm_config(hotwords=list("abcd")), "LIMIT_EXCEEDED", "at most 3"),
        (b"", pcm_config(endpoint_silence_ms=-5), "INVALID_CONFIG", "endpoint_silence_ms"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_recognition_input_is_refused(client, audio, config, reason, words):
    with failing("INVALID_ARGUMENT", reason, words):
        client.recognize(audio, config)
    assert client.recognize(speech(0), pcm_config()).text


def test_a_model_is_found_only_for_its_own_task(client):
    with failing("NOT_FOUND", "UNKNOWN_MODEL", "'fast'"):
        client.synthesize("Hi.", SynthesisConfig(model="fsat"))
    with failing("NOT_FOUND", "UNKNOWN_MODEL", "recognition", "ears"):
        client.recognize(b"", pcm_config(model="fast"))


CONFIG = StreamSynthesizeRequest(config=SynthesisConfig())


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ([], "first event"),
        ([StreamSynthesizeRequest(text=Text(text="Hi."))], "first event"),
        ([CONFIG, CONFIG], "only once"),
        ([CONFIG, StreamSynthesizeRequest()], "text, flush or clear"),
    ],
)
def test_events_out_of_order_are_refused(node, events, words):
    with grpc.insecure_channel(node.address) as channel, pytest.raises(grpc.RpcError) as caught:
        list(SynthesisServiceStub(channel).StreamSynthesize(iter(events)))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert words in caught.value.details()
