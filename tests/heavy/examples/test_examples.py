"""Runs the commands in examples/README.md as they are written, in a copy of the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.scripted import model, scripted_server

ROOT = Path(__file__).parents[3]
README = (ROOT / "examples" / "README.md").read_text()
COMMANDS = dict(re.findall(r"^## (\w+)\n(?:(?!^## ).)*?^```sh\n(.*?)^```", README, re.M | re.S))


def run(example, address, folder):
    for part in ("examples", "protos"):
        built = shutil.ignore_patterns("node_modules", "build", "*.wav")
        shutil.copytree(ROOT / part, folder / part, ignore=built)
    quiet_npm = {"npm_config_audit": "false", "npm_config_update_notifier": "false"}
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", COMMANDS[example]],
        cwd=folder,
        env=os.environ | quiet_npm | {"ANTIPHON_SERVER": address},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def mute_server(tmp_path_factory):
    with scripted_server(tmp_path_factory.mktemp("mute"), model("ears", "scripted-asr")) as server:
        yield server


@pytest.mark.parametrize("example", ["Node", "Go", "grpcurl"])
def test_an_example_hears_what_it_spoke(server, tmp_path, example):
    done = run(example, server.address, tmp_path)
    assert done.returncode == 0, done.stderr
    assert "weather is lovely this morning" in done.stdout.lower()
    (recording,) = tmp_path.rglob("hello.wav")
    assert recording.read_bytes().startswith(b"RIFF")


@pytest.mark.parametrize("example", ["Node", "Go", "grpcurl"])
def test_an_example_reports_a_refusal(mute_server, tmp_path, example):
    done = run(example, mute_server.address, tmp_path)
    assert done.returncode != 0
    assert "this server has no synthesis model" in done.stderr
