import os
import signal
from pathlib import Path

import pytest

from tests.support.harness import serve

# A shell starts a background job with SIGINT ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def corpus():
    default = Path(__file__).parents[2] / "shared" / "corpus"
    folder = Path(os.environ.get("ANTIPHON_CORPUS", default))
    if not folder.is_dir():
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"no corpus of recordings at {folder}; set ANTIPHON_CORPUS to use one")
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The default server: piper and whisper."""
    with serve(None, tmp_path_factory.mktemp("default")) as running:
        yield running
