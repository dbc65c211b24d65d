"""Runs the examples in the client's manual pages, on the default models."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from antiphon_client import AsyncClient, Client, wire
from tests.client.commands import ANTIPHON

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["client.md", "profiling.md"]


def examples(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.S | re.M)
    assert found
    return found


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_run(server, tmp_path, page):
    path = f"{Path(ANTIPHON).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "ANTIPHON_SERVER": server.address}
    script = "".join(examples(page, "sh"))
    subprocess.run(["bash", "-exo", "pipefail", "-c", script], cwd=tmp_path, env=env, check=True)
    for output in re.findall(r"(?:-o|>|--html|--save-wav) (\S+)", script):
        assert (tmp_path / output).stat().st_size > 0


@pytest.mark.parametrize("page", PAGES)
def test_the_python_runs(server, tmp_path, monkeypatch, capsys, page):
    monkeypatch.chdir(tmp_path)
    for client in (Client, AsyncClient):
        monkeypatch.setattr(client.__init__, "__defaults__", (server.address, None))
    server.client.synthesize("A call for the history.")
    for example in examples(page, "python"):
        exec(example.replace(wire.DEFAULT_ADDRESS, server.address), {})
        assert capsys.readouterr().out.strip(), example
