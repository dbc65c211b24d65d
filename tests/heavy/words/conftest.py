import pytest

from antiphon_client import RecognitionConfig
from tests.support.harness import serve

MODELS = """
    [models.whisper]
    engine = "whisper"
    capacity = 4
    [models.parakeet]
    engine = "parakeet"
    capacity = 4
    [models.piper]
    engine = "piper"
    capacity = 1
"""


@pytest.fixture(scope="session")
def ears(tmp_path_factory):
    with serve(MODELS, tmp_path_factory.mktemp("ears")) as server:
        yield server.client


@pytest.fixture(scope="session")
def transcribe(ears, corpus):
    """A file of the corpus through `Recognize`. Tests that ask the same share the reply."""
    replies = {}

    def call(name, model, **settings):
        config = RecognitionConfig(model=model, word_times=True, **settings)
        key = name, config.SerializeToString()
        if key not in replies:
            replies[key] = ears.recognize((corpus / name).read_bytes(), config)
        return replies[key]

    return call
