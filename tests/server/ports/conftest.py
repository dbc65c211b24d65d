import asyncio
import time

import pytest

from tests.support.crowding import every_port
from tests.support.scripted import model

TABLES = (
    "[riva]\nenabled = true\n",
    "[limits]\nfirst_message_timeout_s = 600\n",
    'max_held_bytes = "64MiB"\nmax_audio_bytes = "32MiB"\n',
    model("voice"),
    model("pair", max_streams=2),
    model("ears", "scripted-asr"),
)


@pytest.fixture(scope="package")
def node(tmp_path_factory):
    """Its time limits end nothing, so whatever ends a client there is what is under test."""
    with every_port(tmp_path_factory.mktemp("ports"), *TABLES) as server:
        yield server
        assert "Traceback" not in server.log.replace("] Traceback", "")


@pytest.fixture
def later(monkeypatch):
    """Stops the clock, for the event loop too, and moves it on when it is called."""
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    async def move(seconds):
        now[0] += seconds
        for _ in range(10):
            await asyncio.sleep(0)

    return move
