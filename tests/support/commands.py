"""Runs the `antiphon` command: in this process, which is quick, or as the installed program."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from antiphon_client.cli.main import main

ANTIPHON = str(Path(sys.executable).with_name("antiphon"))


def antiphon(*arguments, server="", stdin=b"", cwd=None, status=0):
    """Not for the server's subcommands, which configure logging and read variables at import."""
    arguments = [ANTIPHON, *map(str, arguments)]
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        stack.enter_context(chdir(cwd or Path.cwd()))
        stack.enter_context(patch.dict(os.environ, ANTIPHON_SERVER=server))
        stack.enter_context(patch("sys.argv", arguments))
        stack.enter_context(_standard_stream(0, "stdin", stdin))
        stdout = stack.enter_context(_standard_stream(1, "stdout"))
        stderr = stack.enter_context(_standard_stream(2, "stderr"))
        with pytest.raises(SystemExit) as ending:
            main()
        done = subprocess.CompletedProcess(
            arguments, ending.value.code, stdout(), stderr().decode()
        )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@contextmanager
def _standard_stream(descriptor, name, content=b""):
    """Put a file in its place, for child processes too. Gives a function that reads the file."""
    errors = "backslashreplace" if name == "stderr" else "strict"
    with tempfile.TemporaryFile("w+", errors=errors) as file, patch.object(sys, name, file):
        file.buffer.write(content)
        file.seek(0)
        original = os.dup(descriptor)
        os.dup2(file.fileno(), descriptor)
        try:
            yield lambda: file.seek(0) or file.buffer.read()
        finally:
            os.dup2(original, descriptor)
            os.close(original)
