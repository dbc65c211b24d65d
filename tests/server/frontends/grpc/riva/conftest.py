import pytest
import riva.client

from tests.support.scripted import model, scripted_server

ALIASES = """
[riva]
enabled = true
model_aliases = { "conformer-*" = "second-ears" }
voice_aliases = { "Magpie*.DE-DE.*" = "voice.v2.Kurt", "*.Leo" = "Bo", "*o" = "Ada" }
"""


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    tables = [
        model("voice"),
        model("v2", options={"word_times": False}).replace("models.v2", 'models."voice.v2"'),
        model("ears", "scripted-asr"),
        model("second-ears", "scripted-asr"),
    ]
    with scripted_server(tmp_path_factory.mktemp("riva"), ALIASES, *tables) as server:
        yield server


@pytest.fixture
def auth(node):
    auth = riva.client.Auth(uri=node.address)
    with auth.channel:
        yield auth


@pytest.fixture
def asr(auth):
    return riva.client.ASRService(auth)


@pytest.fixture
def tts(auth):
    return riva.client.SpeechSynthesisService(auth)
