"""Antiphon as a user installs it: outside the checkout, in a new environment, unpinned."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
UV = Path(sys.executable).with_name("uv")


def run(*command, cwd):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--out-dir", folder, ROOT, cwd=folder)  # by way of the source distribution
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_four_packages_and_nothing_else(wheel):
    packages = "protos", "server", "workers", "client"
    tracked = {
        name.partition("/")[2] for name in run("git", "ls-files", *packages, cwd=ROOT).split()
    }
    assert {n for n in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in n} == tracked


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs(wheel, tmp_path, source):
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    requirement = wheel if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(UV, "pip", "install", "--python", "env", requirement, cwd=tmp_path)
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))
    shown = run(tmp_path / "env/bin/antiphon", "demo", cwd=tmp_path)
    assert "synth" in shown and "decode" in shown
    assert (tmp_path / "demo.wav").stat().st_size > 100_000
