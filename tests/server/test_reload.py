import hashlib
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from antiphon.v1.operations_pb2 import WORKER_STATE_FAILED, WORKER_STATE_READY
from antiphon_client import (
    AsyncClient,
    Client,
    Credentials,
    Draining,
    SynthesisConfig,
    SynthesisStarted,
)
from tests.support.harness import antiphon, eventually
from tests.support.nodes import health
from tests.support.reloading import reload_under_load, rewrite
from tests.support.scripted import (
    audio_of,
    expected_pcm,
    failing,
    model,
    order,
    scripted_server,
    until,
)

NEW_CAST = {"cast": ["Zed:en-US"]}
TIGHT = '[budget]\nhost_ram = "300MiB"\n[drain]\ngrace_s = 0.5\n'


def changes(response):
    return {field.name: list(names) for field, names in response.ListFields()}


def workers(server):
    return [(w.model, w.retiring) for w in server.client.get_status().workers]


def test_models_are_added_replaced_and_removed_while_their_calls_go_on(tmp_path):
    with scripted_server(tmp_path, model("kept"), model("changed"), model("gone")) as server:
        client, kept = server.client, server.worker("kept").pid
        configs = (SynthesisConfig(model=name, seed=1) for name in ("changed", "gone"))
        streams = [client.stream_synthesize(config=config) for config in configs]
        for stream in streams:
            until(SynthesisStarted, stream)

        tables = model("changed", options=NEW_CAST), model("kept", max_streams=7), model("new")
        rewrite(server, "[limits]\nmax_text_bytes = 10\n", *tables)
        expected = {"added": ["new"], "replaced": ["changed"], "removed": ["gone"]}
        assert changes(client.reload()) == expected
        changed, still, _ = client.list_models()
        assert (changed.voices, still.limits.max_streams) == (["Zed"], 7)
        assert server.worker("kept").pid == kept
        assert (health(server.address, "gone"), health(server.address)) == (
            "NOT_SERVING",
            "SERVING",
        )
        with failing("NOT_FOUND", "UNKNOWN_MODEL"):
            client.synthesize("Hi.", SynthesisConfig(model="gone"))
        with failing("INVALID_ARGUMENT", "LIMIT_EXCEEDED"):
            client.synthesize("More than ten bytes.")

        assert {name for name, retiring in workers(server) if retiring} == {"changed", "gone"}
        for stream in streams:
            stream.send("Hi.")
            stream.end()
            assert audio_of(stream) == expected_pcm(1, 2)
        eventually(
            lambda: workers(server) == [(name, False) for name in ("changed", "kept", "new")]
        )
        assert client.get_status().ledger[0].reserved_bytes == 3 * (256 << 20)


def test_a_model_serves_until_its_successor_is_ready_and_after_one_that_fails(tmp_path):
    with scripted_server(tmp_path, model("m")) as server, ThreadPoolExecutor() as pool:
        pid, hang = server.worker().pid, order(tmp_path, "m", "hang-in-load")
        rewrite(server, model("m", options=NEW_CAST))
        reload = pool.submit(server.client.reload)
        eventually(lambda: not hang.exists())
        assert server.client.synthesize("Hi.", SynthesisConfig(voice="Ada")).audio
        os.kill(server.client.get_status().workers[1].pid, signal.SIGKILL)
        with failing("FAILED_PRECONDITION", "RELOAD_REFUSED", "models.m: the worker was killed"):
            reload.result()
        assert [worker.pid for worker in server.client.get_status().workers] == [pid]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with scripted_server(tmp_path_factory.mktemp("reload"), model("m")) as server:
        yield server


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[models", "not valid TOML"),
        (model("n", "scriptd"), "did you mean 'scripted'"),
        (model("n", source="./absent"), "there is no folder"),
        (model("n", host_ram="100TiB"), "don't fit"),
        (model("n", device="cuda:7"), "no GPU"),
        ('[auth]\ntokens_file = "absent"\n', "absent: No such file"),
        ('[metrics]\nlisten = "127.0.0.1:0"\n', "metrics.listen can't change"),
        ('[tls]\ncertificate_file = "a"\nkey_file = "b"\n', "TLS, can't change"),
        ('max_audio_bytes = "1GiB"\n', "restart the server"),
    ],
)
def test_a_bad_file_changes_nothing_and_says_why(node, text, cause):
    before = node.worker().pid
    rewrite(node, "[limits]\nmax_text_bytes = 1\n", text, model("m", options=NEW_CAST))
    with failing("FAILED_PRECONDITION", "RELOAD_REFUSED", cause):
        node.client.reload()
    assert node.client.synthesize("Hi.", SynthesisConfig(voice="Ada")).audio
    assert [worker.pid for worker in node.client.get_status().workers] == [before]
    assert cause in node.log


async def test_the_signal_the_command_and_the_asyncio_client_all_reload(node):
    rewrite(node, "[limits]\nmax_text_bytes = 77\n", model("m"))
    node.process.send_signal(signal.SIGHUP)
    eventually(lambda: node.client.list_models()[0].limits.max_text_bytes == 77)
    rewrite(node, model("m"), model("extra"))
    assert antiphon("reload", "--server", node.address).stdout == "reloaded\nadded: extra\n"
    rewrite(node, model("m"))
    async with AsyncClient(node.address) as client:
        assert changes(await client.reload()) == {"removed": ["extra"]}


def test_where_both_do_not_fit_the_old_model_drains_first_and_returns_if_need_be(tmp_path):
    with scripted_server(tmp_path, TIGHT, model("m")) as server:
        rewrite(server, TIGHT, model("m", options=NEW_CAST))
        with server.client.stream_synthesize() as stream:
            until(SynthesisStarted, stream)
            assert changes(server.client.reload()) == {"replaced": ["m"]}
            until(Draining, stream)
            with failing("UNAVAILABLE", "DRAINING", "reload"):
                list(stream)
        rewrite(server, TIGHT, model("m", options={"silent": True}))
        with failing("FAILED_PRECONDITION", "RELOAD_REFUSED", "only silence"):
            server.client.reload()
        eventually(lambda: server.client.list_models()[0].ready)
        assert server.client.synthesize("Hi.", SynthesisConfig(voice="Zed")).audio


def test_a_reload_that_hangs_gives_way_to_its_correction_even_before_anything_served(tmp_path):
    hangs = [order(tmp_path, name, "hang-in-load") for name in ("first", "second")]
    with (
        scripted_server(tmp_path, TIGHT, model("first"), ready=False) as server,
        ThreadPoolExecutor() as pool,
    ):
        eventually(lambda: not hangs[0].exists())
        rewrite(server, TIGHT, model("second"))
        stuck = pool.submit(server.client.reload)
        eventually(lambda: not hangs[1].exists())
        with failing("UNAVAILABLE", "MODEL_NOT_READY"):
            server.client.synthesize("Hi.")
        rewrite(server, TIGHT, model("third"))
        assert changes(server.client.reload()) == {"added": ["third"], "removed": ["first"]}
        with failing("FAILED_PRECONDITION", "RELOAD_REFUSED", "a later reload"):
            stuck.result()
        assert workers(server) == [("third", False)]


def test_an_empty_file_is_not_taken_for_the_defaults(node):
    rewrite(node, "")
    with failing("FAILED_PRECONDITION", "RELOAD_REFUSED", "is empty"):
        node.client.reload()


def test_new_digests_replace_a_model_and_one_that_was_refused_is_tried_again(tmp_path):
    def lock(content):
        files = {"model.bin": hashlib.sha256(content).hexdigest()}
        models = {"m": {"source": "./weights", "files": files}}
        (tmp_path / "antiphon.lock").write_text(json.dumps({"models": models}))

    (tmp_path / "weights").mkdir()
    (weights := tmp_path / "weights/model.bin").write_bytes(b"damaged")
    lock(b"first")
    how = {"lock": False, "ready": False, "env": {"ANTIPHON_CACHE": str(tmp_path)}}
    with scripted_server(
        tmp_path, model("m", source="./weights", replicas=2), model("other"), **how
    ) as server:
        eventually(lambda: health(server.address) == "SERVING")
        weights.write_bytes(b"first")
        assert changes(server.client.reload()) == {"retried": ["m"]}
        eventually(lambda: server.client.list_models()[0].ready)

        weights.write_bytes(b"damaged")
        eventually(lambda: server.worker("m", 1).state == WORKER_STATE_READY)
        os.kill(server.worker("m", 1).pid, signal.SIGKILL)
        eventually(lambda: server.worker("m", 1).state == WORKER_STATE_FAILED)
        weights.write_bytes(b"first")
        assert changes(server.client.reload()) == {"retried": ["m"]}
        eventually(lambda: server.worker("m", 1).state == WORKER_STATE_READY)

        weights.write_bytes(b"second")
        lock(b"second")
        assert changes(server.client.reload()) == {"replaced": ["m"]}


def test_tokens_and_certificates_are_reread(tmp_path):
    def issue(name):
        issued = (authority := trustme.CA()).issue_cert("127.0.0.1")
        authority.cert_pem.write_to_path(tmp_path / f"{name}.pem")
        issued.cert_chain_pems[0].write_to_path(tmp_path / "server.pem")
        issued.private_key_pem.write_to_path(tmp_path / "server.key")
        (tmp_path / "tokens").write_text(name)

    def call(token, authority):
        credentials = Credentials(token=token, ca_file=tmp_path / f"{authority}.pem")
        with Client(server.address, credentials) as client:
            return client.list_models()

    issue("old")
    table = 'auth.tokens_file = "tokens"\n'
    table += 'tls = { certificate_file = "server.pem", key_file = "server.key" }\n'
    admin = Credentials(token="admin", ca_file=tmp_path / "old.pem")
    how = {"env": {"ANTIPHON_AUTH_ADMIN_TOKENS": "admin"}, "credentials": admin}
    with scripted_server(tmp_path, table, model("m"), **how) as server:
        assert call("old", "old")
        issue("new")
        assert changes(server.client.reload()) == {}
        assert call("new", "new") and call("admin", "new") and server.client.list_models()
        with failing("UNAUTHENTICATED", "UNAUTHENTICATED"):
            call("old", "new")


@pytest.mark.slow
def test_reloads_under_load_fail_no_call_and_leak_nothing(tmp_path):
    outcome = reload_under_load(tmp_path, reloads=2)
    assert set(outcome.calls) == {"right"}
    assert outcome.after == outcome.before and outcome.released
