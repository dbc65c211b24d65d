"""These tests run under vLLM's interpreter, and the servers that they start under the project's."""

import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

SERVER_PYTHON = str(Path(__file__).parents[3] / ".venv/bin/python")


@contextmanager
def as_the_servers_python():
    """The harness starts the server and the command line beside `sys.executable`."""
    with mock.patch.object(sys, "executable", SERVER_PYTHON):
        yield
