import os
import subprocess
import sys

import psutil
import pytest

from antiphon_client import Client
from antiphon_client.local import LocalServer, LocalServerError
from tests.support.commands import antiphon
from tests.support.harness import WITH_PLUGINS, eventually


@pytest.fixture
def config(tmp_path):
    path = tmp_path / "antiphon.toml"
    path.write_text(f'[models.a]\nengine = "scripted"\noptions = {{ control = "{tmp_path}" }}\n')
    return path


def test_a_refused_configuration_is_an_error_on_entering(config):
    config.write_text("lisen = 1")
    with pytest.raises(LocalServerError, match="exited with status 1"), LocalServer(config):
        pass


def test_waiting_ends_at_its_timeout_and_leaving_stops_the_server(config):
    config.with_name("always-hang-in-load").touch()
    with (
        LocalServer(config, env=WITH_PLUGINS) as server,
        pytest.raises(LocalServerError, match=r"not ready after 0\.2 s"),
    ):
        server.wait_ready(timeout_s=0.2)
    assert server.process.returncode == 0


def test_waiting_ends_when_no_model_can_start(config):
    config.with_name("always-exit-in-load").touch()
    with (
        LocalServer(config, env=WITH_PLUGINS) as server,
        pytest.raises(LocalServerError, match=r"model a is not ready: \w"),
    ):
        server.wait_ready()


def test_waiting_ends_when_the_server_dies(config):
    with LocalServer(config, env=WITH_PLUGINS) as server:
        server.process.kill()
        with pytest.raises(LocalServerError, match="exited with status -9"):
            server.wait_ready()


def test_the_server_ends_when_its_parent_is_killed(config):
    script = """
import sys, pathlib
from antiphon_client.local import LocalServer
with LocalServer(pathlib.Path(sys.argv[1])) as server:
    print(server.process.pid, flush=True)
    input()
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, config],
        env=os.environ | WITH_PLUGINS,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def ended():
        try:
            return server.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(ended)


def test_models_names_engines_or_the_files_own_models(tmp_path):
    config = tmp_path / "antiphon.toml"
    config.write_text('models.ears.engine = "scripted-asr"\nmodels.idle.engine = "scripted"')
    with (
        LocalServer(config, env=WITH_PLUGINS, models=["Scripted, ears"]) as server,
        Client(server.address) as client,
    ):
        served = [(model.name, model.engine) for model in client.list_models()]
    assert served == [("scripted", "scripted"), ("ears", "scripted-asr")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["serve", "--models=piper,parakit"], "did you mean 'parakeet'"),
        (["serve", "--models="], "--models is empty"),
        (["demo", "--models=piper"], "one that listens"),
    ],
)
def test_a_mistake_in_models_is_explained(arguments, message):
    assert message in antiphon(*arguments, status=1).stderr
