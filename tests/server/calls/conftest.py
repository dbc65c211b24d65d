import pytest

from tests.support.scripted import model, scripted_server


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    tables = [
        '[limits]\nmax_unary_reply_bytes = "1MiB"\nmax_text_bytes = 100000\nhistory = 20\n',
        'max_audio_bytes = "2MiB"\nmax_unary_audio_seconds = 40\nmax_reference_seconds = 5\n',
        "max_hotwords = 3\n",
        model("fast"),
        model("slow", options={"decode_ms": 10}, capacity=3),
        model("ears", "scripted-asr"),
    ]
    with scripted_server(tmp_path_factory.mktemp("node"), *tables) as server:
        yield server


@pytest.fixture
def client(node):
    return node.client
