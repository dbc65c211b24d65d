"""These tests run under vLLM's interpreter, and the servers that they start under the project's."""

import os
import shlex
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[3]
SERVER_PYTHON = str(ROOT / ".venv/bin/python")


@contextmanager
def as_the_servers_python():
    """The harness starts the server and the command line beside `sys.executable`."""

    def write_lock(path):  # This interpreter has none of the engines' entry points.
        subprocess.run(
            [Path(SERVER_PYTHON).with_name("antiphon"), "lock", "--config", path], check=True
        )

    with (
        mock.patch.object(sys, "executable", SERVER_PYTHON),
        mock.patch("tests.support.harness.write_lock", write_lock),
    ):
        yield


@contextmanager
def as_a_worker():
    """For an engine in this process, which changes its variables and its working folder."""
    with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"), chdir(Path.cwd()):
        yield


def bench_gpu(folder, *arguments):
    """The exit status and the report of a brief `make bench-gpu`."""
    brief = ["--output", folder, "--concurrency", "1,2", "--repeats", 1, *arguments]
    command = ["make", "--assume-old", "setup", "bench-gpu", f"ARGS={shlex.join(map(str, brief))}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, (folder / "report.md").read_text()
