"""A call that names no model goes to one that has its voice or its language."""

import pytest
import riva.client

from antiphon_client import SynthesisConfig, SynthesisStarted
from antiphon_server.calls import languages
from tests.support.harness import eventually
from tests.support.scripted import failing, model, order, pcm_config, scripted_server, until


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    tables = [
        "[riva]\nenabled = true\n",
        model("first"),
        model("second", options={"cast": ["Hank:en-US", "Cori:en-GB", "Luc:fr-FR"]}),
        model("ears", "scripted-asr"),
        model("more-ears", "scripted-asr", options={"languages": ["en", "no"]}),
    ]
    with scripted_server(tmp_path_factory.mktemp("choice"), *tables) as server:
        yield server


@pytest.mark.parametrize(
    ("given", "offered", "found"),
    [
        ("nb-NO", ["nn", "no"], "no"),
        ("no", ["nb-NO"], "nb-NO"),
        ("nb", ["no", "nb"], "nb"),
        ("fil-PH", ["tl"], "tl"),
        ("Tagalog", ["tl"], "tl"),
        ("cmn-Hans-CN", ["yue", "zh"], "zh"),
        ("zh-Hant-TW", ["zh-CN", "zh-TW"], "zh-TW"),
        ("iw-IL", ["he"], "he"),
        ("in_ID", ["id"], "id"),
        ("deu", ["de"], "de"),
        ("en-UK", ["en-US", "en-GB"], "en-GB"),
        ("British English", ["en-US", "en-GB"], "en-GB"),
        ("en", ["en-US", "en"], "en"),
        ("yue-HK", ["zh"], None),
        ("nn-NO", ["no"], None),
        ("-", ["en"], None),
    ],
)
def test_a_language_is_known_by_any_of_its_names(given, offered, found):
    assert languages.nearest(given, offered) == found


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        ({}, ("first", "Ada")),
        ({"language": "en"}, ("first", "Ada")),
        ({"language": "en-US"}, ("first", "Ada")),
        ({"language": "en-AU"}, ("first", "Ada")),
        ({"language": "en-GB"}, ("second", "Cori")),
        ({"language": "French"}, ("second", "Luc")),
        ({"voice": "hank"}, ("second", "Hank")),
        ({"voice": "Ada", "language": "en-GB"}, ("first", "Ada")),
        ({"model": "first", "language": "en-GB"}, ("first", "Ada")),
    ],
)
def test_synthesis_goes_to_the_first_model_that_suits(node, given, chosen):
    with node.client.stream_synthesize("Hi.", SynthesisConfig(**given)) as stream:
        (started,) = until(SynthesisStarted, stream)
    assert (started.model, started.voice) == chosen


def test_a_voice_from_another_region_comes_with_a_notice(node):
    def notices(language):
        return node.client.synthesize("Hi.", SynthesisConfig(language=language)).profile.notices

    assert notices("en-AU") == ["the model has no voice from that region; Ada speaks en-US"]
    assert notices("en") == notices("en-GB") == notices("de-AT") == []


def test_a_named_model_is_never_swapped(node):
    with failing("INVALID_ARGUMENT", "UNKNOWN_VOICE"):
        node.client.synthesize("Hi.", SynthesisConfig(model="first", voice="Hank"))
    with failing("INVALID_ARGUMENT", "UNSUPPORTED_OPTION"):
        node.client.recognize(bytes(3200), pcm_config(model="ears", language="nb-NO"))


def test_recognition_goes_to_the_first_model_that_has_the_language(node):
    replies = (node.client.recognize(bytes(3200), pcm_config(language=x)) for x in ("en", "nb-NO"))
    assert [reply.profile.model for reply in replies] == ["ears", "more-ears"]


def test_rivas_clients_are_routed_alike_and_told_what_had_no_effect(node):
    auth = riva.client.Auth(uri=node.address)
    with auth.channel:
        tts, asr = riva.client.SpeechSynthesisService(auth), riva.client.ASRService(auth)
        replies = [tts.synthesize("Hi.", "Hank"), tts.synthesize("Hi.", language_code="fr-FR")]
        replies.append(tts.synthesize("Hi.", custom_dictionary={"Hi": "haɪ"}))
        config = {"encoding": 1, "sample_rate_hertz": 16_000, "language_code": "nb-NO"}
        request = riva.client.proto.riva_asr_pb2.RecognizeRequest(
            config=config | {"profanity_filter": True, "max_alternatives": 1}, audio=bytes(3200)
        )
        heard, call = asr.stub.Recognize.with_call(request)
    profiles = [node.client.get_request(reply.id.value).profile for reply in (*replies, heard)]
    assert [profile.model for profile in profiles] == ["second", "second", "first", "more-ears"]
    assert [len(profile.notices) for profile in profiles] == [0, 0, 1, 1]
    notice = "Riva's profanity_filter is not supported, and had no effect"
    assert dict(call.trailing_metadata())["antiphon-notices"] == notice
    assert notice in node.log and "custom_dictionary" in node.log


def test_an_unknown_voice_is_worth_a_retry_while_another_model_loads(tmp_path):
    order(tmp_path, "late", "hang-in-load")
    with scripted_server(tmp_path, model("first"), model("late"), ready=False) as server:
        eventually(lambda: server.client.list_models()[0].ready)
        with failing("UNAVAILABLE", "MODEL_NOT_READY", "'late'"):
            server.client.synthesize("Hi.", SynthesisConfig(voice="Hank"))
