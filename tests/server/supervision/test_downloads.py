"""Starting from a hub that is down, gated or slow, and preparing to do without one."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from antiphon.v1.operations_pb2 import WORKER_STATE_FAILED, WORKER_STATE_STARTING
from antiphon_client import Credentials, SynthesisConfig
from antiphon_server import config
from antiphon_server.errors import StartError
from antiphon_server.supervision import launches, lockfile, sources
from antiphon_server.supervision.recipes import recipes
from tests.support.harness import Server, antiphon, eventually
from tests.support.nodes import health
from tests.support.reloading import rewrite
from tests.support.scripted import audio_of, model, scripted_server

WEIGHTS, COMMIT = b"weights", "c" * 40
DIGEST = hashlib.sha256(WEIGHTS).hexdigest()


class Hub(BaseHTTPRequestHandler):
    """Has the same file under every name."""

    def do_HEAD(self):
        self.send_response(self.server.status)
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{DIGEST}"', "Content-Length": len(WEIGHTS)}
        for name, value in (headers | self.server.headers).items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(WEIGHTS)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    entry = {"source": "owner/name", "revision": COMMIT, "files": {"model.bin": DIGEST}}
    (tmp_path / "antiphon.lock").write_text(json.dumps({"models": {"remote": entry}}))
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status, server.headers = 200, {}
        server.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "ANTIPHON_CACHE": str(tmp_path / "cache"),
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def node(tmp_path, hub):
    tables = model("remote", source="owner/name"), model("local")
    return scripted_server(tmp_path, *tables, env=hub.env, lock=False, ready=False)


def test_an_outage_is_waited_out_while_other_models_serve_and_the_whole_does_not(tmp_path, hub):
    hub.status = 522  # one that the hub's client doesn't spend a minute retrying itself
    with node(tmp_path, hub) as server:
        eventually(lambda: health(server.address, "local") == "SERVING")
        assert "522" in eventually(lambda: server.worker("remote").last_error)
        assert server.worker("remote").state == WORKER_STATE_STARTING
        assert health(server.address) == "NOT_SERVING"
        hub.status = 200
        eventually(lambda: health(server.address) == "SERVING")
        assert health(server.address, "remote") == "SERVING"


def test_a_late_model_waits_for_the_memory_of_one_that_is_retiring(tmp_path, hub):
    hub.status = 522
    tables = ['[budget]\nhost_ram = "600MiB"\n', model("remote", source="owner/name")]
    how = {"env": hub.env, "lock": False, "ready": False}
    with scripted_server(tmp_path, *tables, model("local"), **how) as server:
        eventually(lambda: health(server.address, "local") == "SERVING")
        with server.client.stream_synthesize(config=SynthesisConfig(model="local")) as stream:
            next(stream)
            rewrite(server, *tables, model("local", capacity=3))
            server.client.reload()
            hub.status = 200
            eventually(lambda: not server.worker("remote").last_error)
            stream.send("Hi.")
            stream.end()
            assert audio_of(stream)
        eventually(lambda: health(server.address, "remote") == "SERVING")


def test_a_gated_model_is_refused_with_its_licence_and_the_token(tmp_path, hub):
    hub.status, hub.headers = 401, {"X-Error-Code": "GatedRepo"}
    with node(tmp_path, hub) as server:
        eventually(lambda: health(server.address) == "SERVING")
        worker = server.worker("remote")
    assert worker.state == WORKER_STATE_FAILED
    assert "licence at https://huggingface.co/owner/name, and set HF_TOKEN" in worker.last_error


@pytest.mark.slow
def test_a_fetched_folder_passes_the_doctor_and_serves_anywhere_with_no_hub(tmp_path, hub):
    tables = "# Ours\n", model("remote", source="owner/name", options={"control": ""})
    (path := tmp_path / "antiphon.toml").write_text(
        'auth.tokens_file = "tokens"\n' + "".join(tables)
    )
    (tmp_path / "tokens").write_text("secret")
    assert (
        "note  remote's files: 1 of 1" in antiphon("doctor", "--config", path, env=hub.env).stdout
    )
    fetched = antiphon("fetch", "--config", path, "--to", tmp_path / "bundle", env=hub.env)
    assert f"put {tmp_path}/tokens where auth.tokens_file says" in fetched.stdout, fetched.stderr

    shutil.rmtree(tmp_path / "hub")
    site = (tmp_path / "bundle").rename(tmp_path / "site") / "antiphon.toml"
    assert "# Ours" in site.read_text()
    env = hub.env | {"HF_HUB_OFFLINE": "1"}
    lacking = antiphon("doctor", "--config", site, env=env)
    assert lacking.returncode == 1 and "FAIL  security: can't read" in lacking.stdout
    shutil.copy(tmp_path / "tokens", site.parent)
    assert antiphon("doctor", "--config", site, env=env).returncode == 0
    with Server(site, tmp_path, env, Credentials(token="secret")) as server:
        server.wait_ready()
        assert dict(server.worker().plan.digests) == {"model.bin": DIGEST}


def test_the_doctor_reports_every_fault_in_one_run(tmp_path):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/model.bin").write_bytes(b"damaged")
    entry = {"source": "weights", "files": {"model.bin": DIGEST}}
    (tmp_path / "antiphon.lock").write_text(json.dumps({"models": {"a": entry}}))
    tables = model("a", source="weights", device="cuda:7"), model("b", "scripted-isolated")
    tables += (model("c") + 'versions.numpy = "0.1"',)
    (path := tmp_path / "antiphon.toml").write_text('listen = "0.0.0.0:1"\n' + "".join(tables))
    done = antiphon("doctor", "--config", path, env={"ANTIPHON_CACHE": str(tmp_path)})
    failures = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    causes = ["anybody", "has SHA-256", "antiphon env create", "numpy must be 0.1", "no GPU"]
    assert all(cause in line for cause, line in zip(causes, failures, strict=True))
    assert done.returncode == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('engine = "piper"\nvoices = ["a"]', r"as in `options.voices = \.\.\.`"),
        ('engine = "piper"\noptions.voices = ["en_US-jon-medium"]', "did you mean 'en_US-john-m"),
        (
            'engine = "whisper"\nsource = "small"',
            r"no folder.*did you mean 'openai/whisper-small'\?$",
        ),
        ('engine = "whisper"\nsource = "openai/wisper-base"', "did you mean 'openai/whisper-base'"),
        (
            '[models.m.5]\nengine = "piper"\n[models.m.options]',
            r'needs quotes: write \[models."m.5"',
        ),
        ('engine = "whisper"\nsource = "~nobody9/m"', "there is no folder"),
        ('engine = "whisper"\nsource = "./absent"', "there is no folder .*absent, .*NAME$"),
        ('engine = "whisper"\nsource = "models/absent"', "there is no folder models/absent"),
        ('engine = "piper"\nsource = "."', r"there is no en_US-ljspeech-medium.onnx in \S+$"),
    ],
)
def test_a_mistake_in_a_model_is_not_blamed_on_the_lock(tmp_path, table, message):
    (path := tmp_path / "antiphon.toml").write_text(f"[models.m]\n{table}")
    with pytest.raises(StartError, match=message):
        launches.prepare(*recipes(config.load(path), path), lockfile.Lock())


def test_an_option_that_is_a_whole_pattern_may_be_a_glob():
    (recipe,) = recipes(config.Config(models={"m": {"engine": "gpt-sovits"}}), None)
    names = ["base/s1v3.ckpt", "base/v2Pro/s2Gv2ProPlus.pth"]
    names += [f"chinese-hubert-base/{name}" for name in ("config.json", "model.safetensors")]
    assert sources.select(recipe, [*names, "base/s1v2.ckpt"]) == sorted(names)
