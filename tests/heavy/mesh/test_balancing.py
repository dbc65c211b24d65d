"""Two nodes behind a real Envoy, and behind gRPC's own balancing, each configured as shipped."""

import itertools
import json
import subprocess
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import grpc
import pytest
import yaml

from antiphon.v1.synthesis_pb2_grpc import SynthesisServiceStub
from antiphon_client import Client, Draining, Profile, SynthesisConfig, SynthesisHeartbeat
from tests.support.harness import eventually
from tests.support.nodes import DIRECT, METRICS, http_get, metric, node_at, scrape
from tests.support.scripted import at_work, audio_of, expected_pcm, failing, model, until

DEPLOY = Path(__file__).parents[3] / "deploy"
DRAIN = tomllib.loads((DEPLOY / "kubernetes/antiphon.toml").read_text())["drain"]
TABLES = [
    "[drain]\n" + "".join(f"{key} = {value}\n" for key, value in DRAIN.items()),
    METRICS,
    model("m", options={"decode_ms": 20}),
    model("small", capacity=1, queue=0),
]
SMALL = SynthesisConfig(model="small")
IDLE_TIMEOUT_S = 5


class Pair:
    def __init__(self, stack, folder):
        self._stack = stack
        self.nodes = [self._start("127.0.0.1:0", folder / name) for name in "ab"]

    def _start(self, address, folder):
        return self._stack.enter_context(node_at(address, folder, *TABLES))

    def replace(self, index):
        old = self.nodes[index]
        assert old.process.wait(60) == 0
        self.nodes[index] = self._start(old.address, old.folder)

    def count(self, name, **labels):
        return [metric(node, f"antiphon_{name}_total", **labels) for node in self.nodes]


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with ExitStack() as stack:
        yield Pair(stack, tmp_path_factory.mktemp("pair"))


def on_loopback(nodes):
    """The shipped configuration. Only the addresses and the streams' idle timeout differ."""

    def address(port):
        return {"socket_address": {"address": "127.0.0.1", "port_value": int(port)}}

    shipped = yaml.safe_load((DEPLOY / "envoy/envoy.yaml").read_text())
    (listener,) = shipped["static_resources"]["listeners"]
    (cluster,) = shipped["static_resources"]["clusters"]
    shipped["admin"]["address"] = listener["address"] = address(0)
    cluster["type"] = "STATIC"
    cluster["load_assignment"]["endpoints"][0]["lb_endpoints"] = [
        {"endpoint": {"address": address(node.address.rpartition(":")[2])}} for node in nodes
    ]
    routes = listener["filter_chains"][0]["filters"][0]["typed_config"]["route_config"]
    routes["virtual_hosts"][0]["routes"][0]["route"]["idle_timeout"] = f"{IDLE_TIMEOUT_S}s"
    return shipped


class Envoy:
    def __init__(self, admin, log_path):
        self._admin, self.log_path = admin, log_path
        self.wait_for_both()
        self.address = eventually(lambda: self._get("listeners")).strip().partition("::")[2]

    def _get(self, page):
        return http_get(f"http://{self._admin}/{page}")

    def wait_for_both(self):
        eventually(lambda: self._get("clusters").count("health_flags::healthy") == 2)


@pytest.fixture(scope="module")
def envoy(pair, tmp_path_factory):
    folder = tmp_path_factory.mktemp("envoy")
    (folder / "envoy.json").write_text(json.dumps(on_loopback(pair.nodes)))
    admin, log_path = folder / "admin", folder / "access.log"
    command = ["envoy", "-c", folder / "envoy.json", "--admin-address-path", admin, "-l", "error"]
    command += ["--disable-hot-restart", "--concurrency", "1", "--file-flush-interval-msec", "100"]
    with log_path.open("w") as log, subprocess.Popen(command, stdout=log) as process:
        try:
            yield Envoy(eventually(lambda: admin.exists() and admin.read_text()), log_path)
        finally:
            process.terminate()


@pytest.fixture
def proxied(envoy):
    envoy.wait_for_both()
    with Client(envoy.address) as client:
        yield client


@pytest.fixture
def balanced(pair, monkeypatch):
    for variable in ("grpc_proxy", "https_proxy", "http_proxy"):
        monkeypatch.delenv(variable, raising=False)
    target = "ipv4:" + ",".join(node.address for node in pair.nodes)
    with Client(target, service_config=(DEPLOY / "grpc-service-config.json").read_text()) as client:
        seen = set()
        eventually(lambda: seen.add(client.get_status().pid) or len(seen) == 2)
        yield client


@pytest.fixture(params=["proxied", "balanced"])
def client(request):
    return request.getfixturevalue(request.param)


@contextmanager
def full(node):
    with Client(node.address) as direct, at_work(direct, SMALL):
        yield


def test_calls_spread_over_both_nodes(pair, client):
    before = pair.count("calls", outcome="OK")
    for _ in range(30):
        client.synthesize("A", SMALL)
    served = [
        now - then for now, then in zip(pair.count("calls", outcome="OK"), before, strict=True)
    ]
    assert sum(served) == 30 and min(served) > 0


def test_a_full_nodes_refusal_is_served_by_the_other(pair, client):
    def speak():
        assert isinstance(list(client.stream_synthesize("Hi.", SMALL))[-1], Profile)
        return pair.count("refusals", reason="OVERLOADED")[0]

    with full(pair.nodes[0]):
        before = pair.count("refusals", reason="OVERLOADED")[0]
        eventually(lambda: speak() >= before + 3)
        with full(pair.nodes[1]), failing("RESOURCE_EXHAUSTED", "OVERLOADED"):
            speak()


def test_a_rolling_restart_under_traffic_fails_no_call(pair, envoy, proxied, balanced):
    done = threading.Event()

    def traffic(client):
        for seed in itertools.takewhile(lambda _: not done.is_set(), range(1, 5000)):
            config = SynthesisConfig(seed=seed)
            assert client.synthesize("Hello.", config).audio == expected_pcm(seed, 5)
            assert audio_of(client.stream_synthesize("Hello.", config)) == expected_pcm(seed, 5)

    def stream_on(node):
        """A stream through Envoy that is open on this node."""
        with Client(node.address) as direct:
            for _ in range(50):
                stream = proxied.stream_synthesize(config=SynthesisConfig(seed=0))
                if next(stream).request_id in [r.request_id for r in direct.list_requests()]:
                    return stream
                stream.cancel()
        raise AssertionError("no stream reached the node")

    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(traffic, client) for client in (proxied, proxied, balanced)]
        try:
            for index in range(2):
                with stream_on(pair.nodes[index]) as stream:
                    pair.nodes[index].process.terminate()
                    until(Draining, stream)
                    until(SynthesisHeartbeat, stream)  # by now Envoy has the node as unhealthy
                    stream.send("Bye.")
                    stream.end()
                    assert audio_of(stream) == expected_pcm(0, 3)
                pair.replace(index)
                envoy.wait_for_both()
                # gRPC reconnects after a back-off, and needs this node before the next one goes.
                pid = pair.nodes[index].process.pid
                eventually(lambda pid=pid: balanced.get_status().pid == pid)
            eventually(lambda: min(pair.count("calls", outcome="OK")) > 0)
        finally:
            done.set()
    for caller in callers:
        caller.result()


def test_a_quiet_stream_outlives_the_idle_timeout(envoy, proxied):
    over = threading.Event()
    with proxied.stream_synthesize() as quiet, grpc.insecure_channel(envoy.address, DIRECT) as raw:
        until(SynthesisHeartbeat, quiet)
        # A younger stream that has sent no config, and so gets no heartbeat, shows the timeout.
        mute = SynthesisServiceStub(raw).StreamSynthesize(iter(over.wait, True))
        try:
            assert mute.details() == "stream timeout"
        finally:
            over.set()
        quiet.send("Still here.")
        quiet.end()
        assert audio_of(quiet)


def test_envoy_logs_the_servers_timing(envoy, proxied):
    proxied.synthesize("Hi.")
    eventually(lambda: '"server_timing":"total;dur=' in envoy.log_path.read_text())


def test_promtool_accepts_the_metrics(pair, proxied):
    list(proxied.stream_synthesize("Hi."))
    text = max(map(scrape, pair.nodes), key=len)
    assert "antiphon_first_output_seconds_bucket" in text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
