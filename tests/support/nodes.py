"""Servers that listen where their configuration says, and ways to look at them from outside."""

import os
import re
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from tests.support.harness import WITH_PLUGINS, eventually

DIRECT = [("grpc.enable_http_proxy", 0)]
METRICS = '[metrics]\nlisten = "127.0.0.1:0"\n'


@dataclass
class Node:
    process: subprocess.Popen
    address: str
    folder: Path

    @property
    def log(self):
        return (self.folder / "server.log").read_text()


@contextmanager
def node_at(listen, folder, *tables, python=sys.executable):
    folder.mkdir(exist_ok=True)
    (path := folder / "antiphon.toml").write_text("".join(tables).replace("@CONTROL@", str(folder)))
    command = [python, "-m", "antiphon_server", "--exit-with-stdin"]
    with (
        (folder / "server.log").open("w") as log,
        subprocess.Popen(
            [*command, "--listen", listen, "--config", path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=os.environ | WITH_PLUGINS,
            text=True,
        ) as process,
    ):
        node = Node(
            process, process.stdout.readline().removeprefix("listening on ").strip(), folder
        )
        assert node.address, node.log
        eventually(lambda: health(node.address) == "SERVING")
        yield node


def health(address, service=""):
    with grpc.insecure_channel(address, DIRECT) as channel:
        request = health_pb2.HealthCheckRequest(service=service)
        reply = health_pb2_grpc.HealthStub(channel).Check(request, timeout=30)
    return health_pb2.HealthCheckResponse.ServingStatus.Name(reply.status)


def http_get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return reply.read().decode()


def scrape(server):
    return http_get(re.search(r"metrics are at (http://127\S+/metrics)", server.log)[1])


def metric(server, name, **labels):
    """The sum of the series that have these labels."""
    families = text_string_to_metric_families(scrape(server))
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())
