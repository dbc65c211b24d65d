from contextlib import contextmanager

import pytest

from tests.support.crowding import EVERY_PORT, every_port
from tests.support.reloading import rewrite
from tests.support.scripted import model

MODELS = model("voice"), model("pair", max_streams=2), model("ears", "scripted-asr")
PATIENT = {"first_message_timeout_s": 600, "max_held_bytes": 64 << 20, "max_audio_bytes": 32 << 20}


def limits(**changes):
    return "[limits]\n" + "".join(
        f"{key} = {value}\n" for key, value in (PATIENT | changes).items()
    )


@pytest.fixture(scope="package")
def node(tmp_path_factory):
    """Its time limits end nothing, so whatever ends a client there is what is under test."""
    folder = tmp_path_factory.mktemp("ports")
    with every_port(folder, "[riva]\nenabled = true\n", limits(), *MODELS) as server:
        yield server
        assert "Traceback" not in server.log.replace("] Traceback", "")


@pytest.fixture
def limited(node):
    """Changes the node's limits for the length of a block."""

    def apply(**changes):
        rewrite(node, EVERY_PORT, "[riva]\nenabled = true\n", limits(**changes), *MODELS)
        node.client.reload()

    @contextmanager
    def changed(**changes):
        apply(**changes)
        try:
            yield
        finally:
            apply()

    return changed
