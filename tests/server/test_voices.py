"""`[voices.NAME]`. The scripted engine reports how many samples of a reference reached it."""

import asyncio
import wave

import pytest
import riva.client
from riva.client.proto.riva_tts_pb2 import RivaSynthesisConfigRequest
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeVoice

from antiphon_client import Reference, SegmentEnd, SynthesisConfig, SynthesisStarted
from antiphon_server import voices
from antiphon_server.config import load
from antiphon_server.doctor.checks import findings
from antiphon_server.errors import StartError
from antiphon_server.offline.gathering import gather
from tests.server.frontends.wyoming import clients as wyoming
from tests.support.http import HTTP, http_server, openai_client
from tests.support.reloading import rewrite
from tests.support.scripted import failing, model, of, scripted_server

MODELS = (
    model("plain", options={"reference_rate_hz": 0}),
    model("both"),
    model("cloner", options={"cast": [], "needs_reference": True, "reference_rate_hz": 12_000}),
)


def record(path, seconds, level=3000):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, 16_000, 0, "NONE", ""))
        file.writeframes(level.to_bytes(2, "little") * 32_000 * seconds)


def voice(name, audio="dana.wav", more=""):
    return f'[voices."{name}"]\naudio = "{audio}"\n{more}\n'


def heard(server, **fields):
    """The model and voice that the caller is told of, and the voice and samples in the engine."""
    events = list(server.client.stream_synthesize("Hi.", SynthesisConfig(**fields)))
    (started,), (end,) = of(SynthesisStarted, events), of(SegmentEnd, events)
    reached = dict(pair.split("=") for pair in end.normalized_text.split())
    return started.model, started.voice, reached["voice"], int(reached["reference"])


FRONT_ENDS = ("[riva]\nenabled = true\n", wyoming.TABLE)
NAMED = (voice("Dana"), voice("bo"), voice("Yuki Ito", more='language = "ja"'))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    record(folder / "dana.wav", 2)
    with http_server(folder, *FRONT_ENDS, *NAMED, *MODELS) as server:
        server.wyoming = server.process.stdout.readline().split()[-1]
        yield server


def test_models_that_clone_list_them_after_their_own(server):
    assert {each.name: each.voices for each in server.client.list_models()} == {
        "plain": ["Ada", "Bo", "Kurt"],
        "both": ["Ada", "bo", "Kurt", "Dana", "Yuki Ito"],
        "cloner": ["Dana", "bo", "Yuki Ito"],
    }


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"voice": " dana"}, ("both", "Dana", "", 16_000)),
        ({"voice": "dana", "model": "cloner"}, ("cloner", "Dana", "", 24_000)),
        ({"voice": "dana", "language": "de"}, ("both", "Dana", "", 16_000)),
        ({"model": "cloner"}, ("cloner", "Dana", "", 24_000)),
        ({"model": "both"}, ("both", "Ada", "Ada", 0)),
        ({"model": "both", "voice": "Bo"}, ("both", "bo", "", 16_000)),
        ({"voice": "bo"}, ("plain", "Bo", "Bo", 0)),
    ],
)
def test_a_name_reaches_the_engine_as_a_reference_at_its_rate(server, fields, expected):
    assert heard(server, **fields) == expected


def test_a_reference_goes_to_the_first_model_that_clones_unless_one_is_named(server):
    reference = Reference(audio=(server.folder / "dana.wav").read_bytes())
    for language in "", "de":
        assert heard(server, reference=reference, language=language) == ("both", "", "", 16_000)
    with failing("INVALID_ARGUMENT", "UNSUPPORTED_OPTION", "reference"):
        heard(server, reference=reference, model="plain")


def test_a_model_that_cannot_use_a_voice_says_so(server):
    with failing("INVALID_ARGUMENT", "UNKNOWN_VOICE", "only a model that clones"):
        heard(server, model="plain", voice="dana")
    with failing("INVALID_ARGUMENT", "UNSUPPORTED_OPTION", "voices.Yuki Ito.language"):
        heard(server, model="both", voice="yuki ito")


@pytest.mark.parametrize(("name", "asked"), [("प्रिया", "प्रिया"), ("Zo\u00eb", "zoe\u0308")])
def test_a_name_may_have_combining_marks(server, name, asked):
    rewrite(server, HTTP, *FRONT_ENDS, *NAMED, voice(name), *MODELS)
    server.client.reload()
    assert heard(server, voice=asked)[1] == name


async def over_riva(server, name):
    auth = riva.client.Auth(uri=server.address)
    with auth.channel:
        tts = riva.client.SpeechSynthesisService(auth)
        tts.synthesize("Hi.", name)
        (listed,) = tts.stub.GetRivaSynthesisConfig(
            RivaSynthesisConfigRequest(model_name="cloner")
        ).model_config
    return [each.split(":")[0] for each in listed.parameters["subvoices"].split(",")]


async def over_openai(server, name):
    with openai_client(server) as client:
        client.audio.speech.create(model="tts-1", voice=name, input="Hi.")
    return [each["id"] for each in server.http.get("/v1/audio/voices").json()["voices"]]


async def over_wyoming(server, name):
    async with wyoming.connect(server) as client:
        await wyoming.send(client, Describe(), Synthesize("Hi.", SynthesizeVoice(name)))
        info, *_ = await wyoming.read_to(client, "audio-stop")
    return [each.name for each in Info.from_event(info).tts[0].voices]


@pytest.mark.parametrize(
    ("speak_and_list", "name", "seconds"),
    [(over_riva, "eve", 3), (over_openai, "nova", 4), (over_wyoming, "Zoë", 5)],
)
async def test_each_front_end_lists_and_speaks_a_voice_that_a_reload_added(
    server, speak_and_list, name, seconds
):
    """`nova` is also a name of OpenAI's, which would otherwise mean the default."""
    record(server.folder / "added.wav", seconds)
    rewrite(server, HTTP, *FRONT_ENDS, *NAMED, voice(name, "added.wav"), *MODELS)
    server.client.reload()
    assert {"Dana", name} <= set(await speak_and_list(server, name))
    newest = server.client.get_request(server.client.list_requests()[0].request_id)
    assert newest.profile.counters["reference_samples"] == seconds * 8000
    rewrite(server, HTTP, *FRONT_ENDS, *NAMED, *MODELS)
    server.client.reload()


def test_a_reload_reads_them_again_or_keeps_them_all(tmp_path):
    record(tmp_path / "dana.wav", 1)
    with scripted_server(tmp_path, voice("dana"), model("m")) as server:
        pid = server.worker().pid
        record(tmp_path / "dana.wav", 3)
        assert heard(server, voice="dana")[3] == 8000
        rewrite(server, voice("dana"), voice("eve", "missing.wav"), model("m"))
        with failing("FAILED_PRECONDITION", "RELOAD_REFUSED", "voices.eve.audio"):
            server.client.reload()
        assert heard(server, voice="dana")[3] == 8000
        rewrite(server, voice("dana"), voice("eve"), model("m"))
        server.client.reload()
        assert heard(server, voice="dana")[3] == heard(server, voice="eve")[3] == 24_000
        assert server.worker().pid == pid


def configured(folder, text):
    record(folder / "dana.wav", 2)
    (path := folder / "antiphon.toml").write_text(text)
    return path


def test_a_recording_is_decoded_once_for_each_rate(tmp_path, monkeypatch):
    rates, decode = [], voices.decode_recording
    monkeypatch.setattr(voices, "decode_recording", lambda *a: rates.append(a[1]) or decode(*a))

    async def use():
        named = await voices.Voices.read(load(configured(tmp_path, voice("dana"))))
        for rate_hz in (8000, 24_000, 8000):
            await named.recordings["dana"].reference(rate_hz)

    asyncio.run(use())
    assert sorted(rates) == [8000, 24_000]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (voice("dana", "gone.wav"), "voices.dana.audio: can't use .*gone.wav: No such file"),
        (voice("dana", "."), "Is a directory"),
        (voice("dana", "antiphon.toml"), "voices.dana.audio: can't use .*antiphon.toml"),
        (voice("dana") + "[limits]\nmax_reference_seconds = 1", "over 1 s long"),
        (voice("dana") + "[limits]\nmax_audio_bytes = 1000", "max_audio_bytes"),
        (voice("dana", more='txt = "Hello."'), "voices.dana.txt; did you mean 'text'"),
        (voice("dana", more=f'text = "{"a" * 9000}"'), "voices.dana.text: .*8192 bytes"),
        (voice("dana") + voice("Dana"), "dana and Dana are one voice"),
        (voice("a/b"), "letters, digits"),
        (voice("Zo\u00eb") + voice("Zoe\u0308"), "are one voice"),
        (voice("dana", "muted.wav"), "muted.wav: it is silent"),
        ('[voices]\ndana = "dana.wav"', "voices.dana: each voice is a table"),
        ('[[voices]]\naudio = "dana.wav"', "voices: each voice is a table"),
        ('[voices.en.dana]\naudio = "dana.wav"', r'write \[voices."en.dana"\]'),
        ('[voices.dana]\ntext = "Hello."', "voices.dana.audio: Field required"),
        ('[models.m]\nengine = "piper"\nvoices = ["a"]', "`options.voices = ...`"),
    ],
    ids=range(16),
)
def test_a_bad_voice_is_refused_by_name(tmp_path, text, words):
    record(tmp_path / "muted.wav", 1, level=1)
    with pytest.raises(StartError, match=words):
        asyncio.run(voices.Voices.read(load(configured(tmp_path, text))))


def test_an_offline_folder_has_the_recordings_and_the_doctor_checks_them(tmp_path):
    def verdict(path):
        return next(each.verdict for each in findings(path) if each.subject == "voices")

    source = configured(tmp_path, voice("Dana", tmp_path / "dana.wav") + model("m"))
    gather(source, tmp_path / "site")
    (tmp_path / "dana.wav").unlink()
    assert (verdict(source), verdict(tmp_path / "site/antiphon.toml")) == ("FAIL", "ok")
