import io

import av
import pytest
from riva.client import AudioEncoding
from riva.client.proto import riva_tts_pb2 as pb

from tests.server.frontends.grpc.riva.calls import open_stream, refused, wav
from tests.support.scripted import expected_pcm, speech


def profile(node, response):
    return node.client.get_request(response.id.value).profile


def test_both_calls_give_the_engines_samples_and_nothing_else(node, tts):
    whole = tts.synthesize("Hello.", sample_rate_hz=16_000)
    frames = len("Hello")
    assert whole.audio == expected_pcm(profile(node, whole).seed, frames)
    parts = list(tts.synthesize_online("Hello.", sample_rate_hz=16_000))
    assert all(part.audio for part in parts)
    assert b"".join(p.audio for p in parts) == expected_pcm(profile(node, parts[0]).seed, frames)


def test_each_request_is_spoken_without_waiting_for_the_next(tts):
    size = len(tts.synthesize("No full stop", sample_rate_hz=0).audio)
    with open_stream(tts.stub.SynthesizeOnline) as (responses, send):
        for _ in range(2):
            send(pb.SynthesizeSpeechRequest(text="No full stop", id={"value": "mine"}))
            audio = b""
            while len(audio) < size:
                response = next(responses)
                assert response.id.value == "mine"
                audio += response.audio
            assert len(audio) == size


@pytest.mark.parametrize(("encoding", "codec"), [("FLAC", "flac"), ("OGGOPUS", "opus")])
def test_a_streams_responses_join_into_one_file(tts, encoding, codec):
    parts = tts.synthesize_online(["One.", "Two."], encoding=encoding, sample_rate_hz=16_000)
    with av.open(io.BytesIO(b"".join(part.audio for part in parts))) as file:
        assert file.streams.audio[0].codec.canonical_name == codec
        seconds = sum(frame.samples / frame.rate for frame in file.decode(audio=0))
    assert 0.59 < seconds < 0.68  # 100 ms a letter, and Opus pads each request to whole packets


def test_telephone_audio_is_a_byte_a_sample(tts):
    pcm, mulaw, alaw = (
        tts.synthesize("Hello.", encoding=encoding, sample_rate_hz=8000).audio
        for encoding in (AudioEncoding.LINEAR_PCM, AudioEncoding.MULAW, AudioEncoding.ALAW)
    )
    assert len(pcm) / 2 == len(mulaw) == len(alaw) > 0


@pytest.mark.parametrize(
    ("given", "model"),
    [
        (None, "voice"),
        ("ada", "voice"),
        ("voice.v2", "voice.v2"),
        ("voice.v2.Bo", "voice.v2"),
        ("Magpie-Multilingual.EN-US.Aria", "voice"),
        ("English-US.Female-1", "voice"),
    ],
)
def test_voice_names_and_aliases_reach_a_model(node, tts, given, model):
    assert profile(node, tts.synthesize("Hello.", given)).model == model


def test_a_configured_alias_comes_after_our_own_names_and_before_the_built_in_ones(node, tts):
    # Ada speaks only English, Kurt only German, and Bo both.
    assert tts.synthesize("Hallo.", "Bo", "de-DE").audio
    assert tts.synthesize("Hallo.", "Magpie-Multilingual.EN-US.Leo", "de-DE").audio
    with refused("INVALID_ARGUMENT", "'Ada' speaks only"):
        tts.synthesize("Hallo.", "Milo", "de-DE")
    with refused("INVALID_ARGUMENT", "'Kurt' speaks only"):
        tts.synthesize("Hello.", "Magpie-Multilingual.DE-DE.Mia", "en-US")


def test_a_zero_shot_prompt_is_the_reference_whatever_the_voice(tts, tmp_path):
    prompt = tmp_path / "prompt.wav"
    prompt.write_bytes(wav(speech(0)))
    assert tts.synthesize("Hello.", "Ada", zero_shot_audio_prompt_file=prompt).audio
    prompt.write_bytes(b"not a recording")
    with refused("INVALID_ARGUMENT", "reference.audio"):
        tts.synthesize("Hello.", "Ada", zero_shot_audio_prompt_file=prompt)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"voice_name": "Adda"}, "no voice 'adda'"),
        ({"sample_rate_hz": 100}, "sample_rate_hz is 100"),
        ({"encoding": 5}, "use one of LINEAR_PCM"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(tts, arguments, words):
    with refused("INVALID_ARGUMENT", words):
        tts.synthesize(**{"text": "Hello."} | arguments)
    with refused("INVALID_ARGUMENT", words):
        list(tts.synthesize_online(**{"text": "Hello."} | arguments))


def test_a_request_that_cannot_be_translated_is_logged_like_any_call(node, tts):
    before = node.log.count("failed (")
    with refused("INVALID_ARGUMENT", "use one of LINEAR_PCM"):
        tts.synthesize("Hello.", encoding=5)
    assert node.log.count("failed (") == before + 1


def test_ssml_is_obeyed(tts):
    audio = tts.synthesize('<break time="250ms"/>', sample_rate_hz=16_000).audio
    assert audio == bytes(8000)


def test_a_failed_sentence_fails_the_stream(tts):
    with refused("INTERNAL", "segment 1 failed"):
        list(tts.synthesize_online(["Hello.", "RAISE"]))


def test_the_voice_cannot_change_within_a_stream(tts):
    def speak(*voices):
        requests = (pb.SynthesizeSpeechRequest(text="Hi.", voice_name=voice) for voice in voices)
        return list(tts.stub.SynthesizeOnline(requests))

    assert speak("Ada", "", "Ada")
    with refused("INVALID_ARGUMENT", "voice_name can't change"):
        speak("Ada", "Bo")


def test_every_listed_voice_can_be_asked_for(node, tts):
    models = tts.stub.GetRivaSynthesisConfig(pb.RivaSynthesisConfigRequest()).model_config
    assert [model.model_name for model in models] == ["voice", "voice.v2"]
    for model in models:
        subvoices = [entry.split(":")[0] for entry in model.parameters["subvoices"].split(",")]
        assert subvoices == ["Ada", "Bo", "Kurt"]
        for subvoice in subvoices:
            reply = tts.synthesize("Hi.", f"{model.parameters['voice_name']}.{subvoice}", "")
            assert profile(node, reply).model == model.model_name


def test_words_have_milliseconds_and_come_with_their_audio(node, tts):
    text, asked = "Hi there. Bye. 😀", {"sample_rate_hz": 8000, "enable_word_time_offsets": True}
    expected = [("Hi", 0, 200), ("there.", 200, 700), ("Bye.", 700, 1000)]
    whole = tts.synthesize(text, **asked)
    assert [(w.word, w.start_time, w.end_time) for w in whole.meta.words] == expected
    found, sent_ms = [], 0
    for response in tts.synthesize_online(text, **asked):
        assert response.audio and all(w.start_time >= sent_ms for w in response.meta.words)
        found += response.meta.words
        sent_ms += len(response.audio) / 16
    assert found == list(whole.meta.words)

    untimed = tts.synthesize(text, "voice.v2", **asked)
    assert not untimed.HasField("meta")
    assert "enable_word_time_offsets" in profile(node, untimed).notices[0]
