import pytest

from antiphon_client import AudioFormat, SynthesisConfig
from tests.support.harness import serve

MODELS = """
limits = { max_text_bytes = "16KiB", max_audio_bytes = "128KiB" }

[models.speaker]
engine = "scripted"
capacity = 8

[models.listener]
engine = "scripted-asr"
capacity = 8
"""


@pytest.fixture(scope="package")
def scripted(tmp_path_factory):
    with serve(MODELS, tmp_path_factory.mktemp("scripted")) as running:
        yield running


@pytest.fixture(scope="package")
def speech(server):
    """A sentence as 16 kHz PCM. Voice activity needs real speech, even for a scripted listener."""
    config = SynthesisConfig(format=AudioFormat(sample_rate_hz=16_000), seed=1)
    return server.client.synthesize("The garden is full of yellow flowers.", config).audio
