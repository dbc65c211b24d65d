import pytest

from tests.server.frontends.wyoming.clients import connect, wyoming_server
from tests.support.scripted import model


@pytest.fixture(scope="package")
def home(tmp_path_factory):
    tables = (
        '[limits]\nmax_audio_bytes = "1MiB"\nmax_hotwords = 2\n',
        model("first"),
        model("second", options={"cast": ["Ada:en-GB", "Zoe:fr"]}, max_streams=1),
        model("ears", "scripted-asr"),
    )
    with wyoming_server(tmp_path_factory.mktemp("wyoming"), *tables) as server:
        yield server


@pytest.fixture
async def client(home):
    async with connect(home) as connected:
        yield connected
