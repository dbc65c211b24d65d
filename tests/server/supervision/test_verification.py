import hashlib
import json
import os
import shutil
import signal
import sys
import sysconfig
import venv
from pathlib import Path

import psutil
import pytest

from antiphon.v1.operations_pb2 import WORKER_STATE_FAILED
from antiphon_server import config
from antiphon_server.errors import StartError
from antiphon_server.supervision import launches, lockfile
from antiphon_server.supervision.recipes import recipes
from tests.support.harness import antiphon, eventually, model_context, serve
from tests.support.scripted import model, ready_again, scripted_server


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)


@pytest.fixture
def weights(tmp_path):
    (tmp_path / "weights").mkdir()
    (path := tmp_path / "weights" / "model.bin").write_bytes(os.urandom(1000))
    return path


@pytest.fixture
def python(tmp_path):
    """A scratch copy of the interpreter, which can see the test environment's packages."""
    venv.create(tmp_path / "env", symlinks=False)
    (site,) = (tmp_path / "env").glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    path = tmp_path / "env/bin/python"
    assert not path.is_symlink()
    return path


def refusal(tmp_path, env=None):
    result = antiphon(
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--config",
        tmp_path / "antiphon.toml",
        env=env,
        timeout=120,
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr
    return result.stderr


def test_one_changed_byte_is_refused_rebuilt_and_refused(tmp_path, weights, python):
    env = {"ANTIPHON_CACHE": str(tmp_path / "cache")}
    table = model("m", source="./weights", python="env/bin/python")
    with scripted_server(tmp_path, table, env=env) as server:
        plan = server.worker().plan
    assert dict(plan.digests) == {"model.bin": digest(weights), str(python): digest(python)}
    assert plan.interpreter == str(python)

    for path in (weights, python):
        good = digest(path)
        flip_a_byte(path)
        message = refusal(tmp_path, env)
        assert path.name in message and good in message and digest(path) in message
        flip_a_byte(path)

    (cached,) = (tmp_path / "cache").glob("derived/*/copy")
    flip_a_byte(cached)
    with scripted_server(tmp_path, table, env=env, lock=False):
        assert cached.read_bytes() == weights.read_bytes()


def test_a_restart_verifies_again_and_unlocked_files_stay_out_of_reach(tmp_path, weights):
    env = {"ANTIPHON_CACHE": str(tmp_path / "cache")}
    with scripted_server(tmp_path, model("m", source="weights"), model("other"), env=env) as server:
        weights.with_name("added-later.bin").touch()
        os.kill(server.worker("m").pid, signal.SIGKILL)
        pid = ready_again(server, "m", 1).pid
        assert server.log.count("[m/0] files: ['model.bin']") == 2

        flip_a_byte(weights)
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: server.worker("m").state == WORKER_STATE_FAILED)
        assert digest(weights) in server.worker("m").last_error
        assert [m.ready for m in server.client.list_models()] == [False, True]


@pytest.mark.parametrize(
    "table",
    [
        '[models.m]\nengine = "whisper"\nsource = "./weights"',
        '[models.m]\nengine = "piper"\noptions.voices = ["de_DE-thorsten-high"]',
        f'[models.m]\nengine = "piper"\npython = "{sys.executable}"',
    ],
)
def test_a_model_with_no_digests_names_the_command_that_records_them(tmp_path, weights, table):
    for name in ("config.json", "tokenizer.json"):
        weights.with_name(name).touch()
    (tmp_path / "antiphon.toml").write_text(table)
    assert f"antiphon lock --config {tmp_path}/antiphon.toml" in refusal(tmp_path)


@pytest.mark.slow
def test_copied_weights_start_offline_and_a_cut_file_is_named(tmp_path):
    (tmp_path / "voices").mkdir()
    for path in model_context("piper").folder.rglob("*.onnx*"):
        shutil.copy(path, tmp_path / "voices")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    table = '[models.m]\nengine = "piper"\nsource = "voices"\ncapacity = 1'
    with serve(table, tmp_path, env=offline) as server:
        assert server.client.synthesize("Hello.").audio
    (voice,) = (tmp_path / "voices").glob("*.onnx")
    os.truncate(voice, 1 << 20)
    assert str(voice) in refusal(tmp_path, offline)


def test_a_later_start_needs_no_network(monkeypatch):
    model_context("piper")
    for name in ("hf_hub_download", "model_info"):
        monkeypatch.setattr(f"huggingface_hub.{name}", None)
    assert model_context("piper").digests


def test_the_first_lock_format_opens_and_a_later_one_is_refused_clearly(tmp_path, weights):
    path = tmp_path / "antiphon.toml"
    path.write_text(model("m", source="weights"))
    entry = {"source": "weights", "files": {"model.bin": digest(weights)}}
    (tmp_path / "antiphon.lock").write_text(json.dumps({"version": 1, "models": {"m": entry}}))
    (recipe,) = recipes(config.load(path), path)
    assert launches.prepare(recipe, lockfile.read(path)).digests == entry["files"]

    (tmp_path / "antiphon.lock").write_text('{"version": 2, "anything": 1}')
    with pytest.raises(StartError, match="newer format"):
        lockfile.read(path)


def test_an_overlay_comes_first_and_versions_are_checked(tmp_path):
    (info := tmp_path / "overlay/numpy-99.0+local.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: numpy\nVersion: 99.0+local\n")
    table = model("m", overlay="overlay") + 'versions.numpy = "99.0"\n'
    with scripted_server(tmp_path, table) as server:
        assert server.worker().plan.libraries["numpy"] == "99.0+local"
    shutil.rmtree(info)
    assert "numpy must be 99.0" in refusal(tmp_path)


@pytest.mark.slow
def test_a_worker_runs_in_its_own_environment_at_the_oldest_grpc_and_protobuf(tmp_path):
    env, table = {"ANTIPHON_CACHE": str(tmp_path / "cache")}, model("m", "scripted-isolated")
    (tmp_path / "antiphon.toml").write_text(table)
    assert "antiphon env create scripted-isolated" in refusal(tmp_path, env)

    site = tmp_path / "site"
    assert not antiphon("fetch", "--config", tmp_path / "antiphon.toml", "--to", site).returncode
    offline = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(site / "wheels")}
    created = antiphon("env", "create", "scripted-isolated", env=env | offline)
    assert created.returncode == 0, created.stderr
    with scripted_server(tmp_path, table, env=env) as server:
        assert server.client.synthesize("Hello.").audio
        worker = server.worker()
        search_path = psutil.Process(worker.pid).environ()["PYTHONPATH"]
        visible = sorted(path.name for path in Path(search_path).iterdir())
    assert visible == ["antiphon", "antiphon_scripted", "antiphon_workers"]
    assert worker.plan.interpreter == created.stdout.strip()
    assert worker.plan.libraries["grpcio"].startswith("1.62.")
    assert worker.plan.libraries["protobuf"].startswith("4.25.")
