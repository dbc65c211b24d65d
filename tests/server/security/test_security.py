import re
from dataclasses import replace

import grpc
import psutil
import pytest
import trustme
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from antiphon_client import AntiphonError, AsyncClient, Client, Credentials, Profile
from antiphon_client.credentials import open_channel, with_token
from antiphon_client.local import LocalServerError
from antiphon_server import config
from antiphon_server.errors import StartError
from antiphon_server.security import addresses
from antiphon_server.security.certificates import read_certificates
from antiphon_server.security.tokens import Tokens
from tests.support.harness import antiphon, eventually
from tests.support.nodes import METRICS, health, metric, node_at
from tests.support.scripted import failing, model, order, scripted_server

ADMIN_ONLY = {"GetRequest", "ListRequests", "CancelRequest", "Reload"}


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pki")
    ours, other = trustme.CA(), trustme.CA()
    ours.cert_pem.write_to_path(folder / "ca.pem")
    other.cert_pem.write_to_path(folder / "other-ca.pem")
    for name, authority in {"server": ours, "client": ours, "stranger": other}.items():
        issued = authority.issue_cert(f"{name}.test")
        issued.cert_chain_pems[0].write_to_path(folder / f"{name}.pem")
        issued.private_key_pem.write_to_path(folder / f"{name}.key")
    return folder


def tls_table(pki):
    return f'[tls]\ncertificate_file = "{pki}/server.pem"\nkey_file = "{pki}/server.key"\n'


@pytest.fixture(scope="module")
def node(pki):
    """It wants both a certificate and a token."""
    (pki / "tokens").write_text("# the agents\nfirst-secret\r\nsecond-secret\n")
    tables = [
        f'{tls_table(pki)}client_ca_file = "ca.pem"\n[auth]\ntokens_file = "tokens"\n',
        f'[health]\nlisten = "127.0.0.1:0"\n{METRICS}',
        "[riva]\nenabled = true\n",
        model("m"),
    ]
    credentials = Credentials(
        token="first-secret",
        ca_file=pki / "ca.pem",
        certificate_file=pki / "client.pem",
        key_file=pki / "client.key",
        server_name="server.test",
    )
    env = {"ANTIPHON_AUTH_TOKENS": "third-secret, x", "ANTIPHON_AUTH_ADMIN_TOKENS": "admin-secret"}
    with scripted_server(pki, *tables, env=env, credentials=credentials) as server:
        yield server


@pytest.fixture(scope="module")
def methods(node):
    """Every method that the server says it has, but health's."""
    with open_channel(node.address, node.credentials) as channel:
        stub = with_token(reflection_pb2_grpc.ServerReflectionStub(channel), node.credentials)

        def ask(**fields):
            request = reflection_pb2.ServerReflectionRequest(**fields)
            return next(stub.ServerReflectionInfo(iter([request])))

        names = {s.name for s in ask(list_services="").list_services_response.service}
        files = [
            FileDescriptorProto.FromString(file)
            for name in names - {"grpc.health.v1.Health"}
            for file in ask(
                file_containing_symbol=name
            ).file_descriptor_response.file_descriptor_proto
        ]
    found = {f"/{f.package}.{s.name}/{m.name}" for f in files for s in f.service for m in s.method}
    assert len(found) >= 17 and "/nvidia.riva.asr.RivaSpeechRecognition/Recognize" in found
    return found


def codes(node, methods, header, **changes):
    """What each method answers to an empty request."""
    with open_channel(node.address, replace(node.credentials, **changes)) as channel:
        metadata = [("authorization", header)] if header else []
        calls = {m: channel.stream_stream(m)(iter([b""]), 60, metadata) for m in methods}
        for call in calls.values():
            try:
                list(call)
            except grpc.RpcError:
                continue
        return {method.rpartition("/")[2]: call.code().name for method, call in calls.items()}


@pytest.mark.parametrize(
    "header", ["", "Bearer", "Bearer first-secre", "Bearer # the agents", "Basic first-secret"]
)
def test_a_missing_or_wrong_token_is_refused_on_every_method(node, methods, header):
    before = metric(node, "antiphon_refusals_total", reason="UNAUTHENTICATED")
    assert set(codes(node, methods, header).values()) == {"UNAUTHENTICATED"}
    after = metric(node, "antiphon_refusals_total", reason="UNAUTHENTICATED")
    assert after - before == len(methods)


@pytest.mark.parametrize("header", ["Bearer second-secret", "bearer third-secret"])
def test_a_callers_token_opens_all_but_other_callers_work(node, methods, header):
    answers = codes(node, methods, header)
    assert {name for name, code in answers.items() if code == "PERMISSION_DENIED"} == ADMIN_ONLY
    assert not {"UNAUTHENTICATED", "UNAVAILABLE"} & set(answers.values())


def test_an_admin_token_opens_everything(node, methods):
    answers = codes(node, methods, "Bearer admin-secret")
    assert not {"UNAUTHENTICATED", "PERMISSION_DENIED", "UNAVAILABLE"} & set(answers.values())
    with failing("PERMISSION_DENIED", "ADMIN_REQUIRED", "admin token"):
        node.client.list_requests()


def test_a_missing_or_wrong_certificate_is_refused_on_every_method(node, methods, pki):
    none = {"certificate_file": None, "key_file": None}
    for changes in (
        none,
        {"certificate_file": pki / "stranger.pem", "key_file": pki / "stranger.key"},
        none | {"ca_file": None, "server_name": ""},
        {"ca_file": pki / "other-ca.pem"},
        {"server_name": "another.test"},
    ):
        answers = codes(node, methods, "Bearer admin-secret", **changes)
        assert set(answers.values()) == {"UNAVAILABLE"}, changes


def test_health_needs_no_token_and_on_its_own_port_no_certificate(node):
    with open_channel(node.address, node.credentials) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING
    address = re.search(r"health is also at (\S+)", node.log)[1]
    assert health(address) == "SERVING"
    with Client(address) as client, failing("UNIMPLEMENTED", ""):
        client.list_models()


async def test_the_asyncio_client_carries_its_credentials(node):
    async with AsyncClient(node.address, node.credentials) as client:
        assert (await client.synthesize("Hi.")).audio
        assert isinstance([event async for event in client.stream_synthesize("Hi.")][-1], Profile)
    async with AsyncClient(node.address, replace(node.credentials, token="wrong")) as client:
        with failing("UNAUTHENTICATED", "UNAUTHENTICATED", "Bearer"):
            await anext(client.stream_synthesize("Hi."))


def test_the_command_line_takes_credentials_from_options_and_the_environment(node, pki, tmp_path):
    (tmp_path / "token").write_text("second-secret\n")
    say = ["say", "Hi.", "-o", tmp_path / "hi.wav", "--server", node.address]
    say += ["--tls-ca", pki / "ca.pem", "--tls-certificate", pki / "client.pem"]
    env = {"ANTIPHON_TLS_KEY": str(pki / "client.key"), "ANTIPHON_TLS_SERVER_NAME": "server.test"}
    refused = antiphon(*say, env=env | {"ANTIPHON_TOKEN": "admin-secre"})
    assert refused.returncode == 1 and "token is missing or wrong" in refused.stderr
    assert antiphon(*say, "--token-file", tmp_path / "token", env=env).returncode == 0
    assert antiphon(*say, env=env | {"ANTIPHON_TOKEN": "first-secret"}).returncode == 0
    keyless = antiphon(*say)
    assert keyless.returncode == 1 and keyless.stderr.startswith("error: a client certificate")


def test_the_profiler_starts_and_calls_a_server_that_has_tokens(tmp_path):
    loaded(tmp_path, model("m", options={"control": ""}))
    arguments = ["--config", tmp_path / "antiphon.toml", "--text", "Hi.", "--concurrency", "1"]
    env = {"ANTIPHON_AUTH_TOKENS": "caller", "ANTIPHON_TOKEN": "caller"}
    result = antiphon("profile", *arguments, "--repeats", "1", env=env)
    assert result.returncode == 0, result.stderr


def test_tokens_reach_neither_workers_nor_the_log(node):
    assert "-secret" not in str(psutil.Process(node.worker().pid).environ())
    assert "-secret" not in node.log + repr(node.credentials)


def test_only_an_admin_sees_what_a_failing_worker_printed(tmp_path):
    order(tmp_path, "m", "always-exit-in-load")
    env = {"ANTIPHON_AUTH_TOKENS": "caller", "ANTIPHON_AUTH_ADMIN_TOKENS": "admin"}
    how = {"env": env, "credentials": Credentials(token="admin"), "ready": False}
    with (
        scripted_server(tmp_path, model("m"), **how) as server,
        Client(server.address, Credentials(token="caller")) as caller,
    ):
        eventually(lambda: server.worker().log_tail)
        (worker,) = caller.get_status().workers
        assert worker.state == server.worker().state and not worker.log_tail


def test_a_local_server_says_which_credentials_it_lacks(pki, tmp_path, monkeypatch):
    monkeypatch.setattr("antiphon_client.local._EXIT_S", 0.1)
    how = {"env": {"ANTIPHON_AUTH_TOKENS": "caller"}, "ready": False}
    with scripted_server(tmp_path, tls_table(pki), model("m"), **how) as server:
        with pytest.raises(LocalServerError, match="configured with TLS"):
            server.wait_ready()
        server.credentials = Credentials(ca_file=pki / "ca.pem", server_name="server.test")
        with pytest.raises(LocalServerError, match="configured with tokens"):
            server.wait_ready()
        server.credentials = replace(server.credentials, token="caller")
        server.wait_ready()


def test_a_unix_socket_is_served_and_not_taken_from_a_live_server(tmp_path):
    address = f"unix:{tmp_path}/s"
    with node_at(address, tmp_path, model("m")) as first, Client(first.address) as client:
        second = antiphon("serve", "--listen", address, "--config", tmp_path / "antiphon.toml")
        assert second.returncode == 1 and "another server" in second.stderr
        assert client.synthesize("Hi.").audio
        first.process.kill()
        with pytest.raises(AntiphonError):
            eventually(lambda: not client.list_models())
    with node_at(f"unix://{tmp_path}/s", tmp_path, model("m")):
        assert antiphon("models", "--server", address).stdout.startswith("m: ")


def loaded(folder, text):
    (folder / "antiphon.toml").write_text(text)
    return config.load(folder / "antiphon.toml")


@pytest.mark.parametrize("listen", ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.example:1"])
def test_a_network_address_needs_tokens_mutual_tls_or_the_explicit_setting(pki, tmp_path, listen):
    def check(text, has_tokens=False):
        settings = loaded(tmp_path, f'listen = "{listen}"\n{text}')
        addresses.check_exposure(settings, has_tokens=has_tokens)

    for too_little in ("", tls_table(pki)):
        with pytest.raises(StartError, match="allow_unauthenticated"):
            check(too_little)
    check("", has_tokens=True)
    check(tls_table(pki) + 'client_ca_file = "ca.pem"')
    check("auth.allow_unauthenticated = true")


def test_the_server_applies_that_rule_before_it_binds(tmp_path):
    loaded(tmp_path, model("m"))
    arguments = ["--listen", "0.0.0.0:0", "--config", tmp_path / "antiphon.toml"]
    result = antiphon("serve", *arguments, "--exit-with-stdin", input="")
    assert (result.returncode, result.stdout) == (1, "") and "anybody" in result.stderr


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("", "no token"), ("# none yet\n", "no token"), ("Bearer abc", "space"), ("clé", "ASCII")],
)
def test_a_bad_token_source_stops_the_start(tmp_path, monkeypatch, text, complaint):
    (tmp_path / "tokens").write_text(text)
    with pytest.raises(StartError, match=complaint):
        Tokens(loaded(tmp_path, 'auth.tokens_file = "tokens"').auth)
    monkeypatch.setenv("ANTIPHON_AUTH_TOKENS", text)
    with pytest.raises(StartError, match=f"ANTIPHON_AUTH_TOKENS.*{complaint}"):
        Tokens(config.Auth())


@pytest.mark.parametrize(
    ("key", "authority", "complaint"),
    [
        ("client.key", "ca.pem", r"server\.pem and .*client\.key are not a PEM certificate"),
        ("server.key", "client.key", r"client\.key holds no PEM certificate"),
        ("absent.key", "ca.pem", r"absent\.key: No such file|No such file.*absent\.key"),
    ],
)
async def test_a_bad_tls_file_is_named(pki, tmp_path, key, authority, complaint):
    text = tls_table(pki).replace("server.key", key) + f'client_ca_file = "{pki / authority}"'
    with pytest.raises(StartError, match=complaint):
        read_certificates(loaded(tmp_path, text).tls)
    with pytest.raises((ValueError, OSError), match=complaint):
        Credentials(
            ca_file=pki / authority, certificate_file=pki / "server.pem", key_file=pki / key
        )
