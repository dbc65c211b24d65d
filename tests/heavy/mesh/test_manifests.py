"""What can be checked of deploy/ with no container engine and no cluster."""

import re
import subprocess
from pathlib import Path, PurePosixPath

import pytest
import yaml
from pydantic import ByteSize, TypeAdapter

from antiphon_server import config
from antiphon_server.security import addresses as listening
from antiphon_server.supervision import launches
from antiphon_server.supervision.ledger import Ledger
from antiphon_server.supervision.recipes import recipes
from antiphon_server.supervision.verification import PinnedFile

DEPLOY = Path(__file__).parents[3] / "deploy"
ENVOY = yaml.safe_load((DEPLOY / "envoy/envoy.yaml").read_text())["static_resources"]
EXIT_S = 5
"""For the workers to stop and the last spans to be exported."""
COORDINATOR_BYTES = 1 << 30
SMALLEST_CARD_BYTES = 8 << 30
FILE_BYTES = {
    "rhasspy/piper-voices": 64_000_000,
    "openai/whisper-base": 293_000_000,
    "openai/whisper-large-v3-turbo": 1_621_000_000,
}
"""The sizes of the pinned models, which needn't be downloaded to be reserved for."""


def seconds(duration):
    return float(duration.removesuffix("s"))


class Manifests:
    def __init__(self, name, folder):
        self.path = folder / "all.yaml"
        subprocess.run(["kustomize", "build", DEPLOY / name, "-o", self.path], check=True)
        self.objects = list(yaml.safe_load_all(self.path.read_text()))
        (settings,), (deployment,) = self.of("ConfigMap"), self.of("Deployment")
        self.config_path = folder / "antiphon.toml"
        self.config_path.write_text(settings["data"]["antiphon.toml"])
        self.config = config.load(self.config_path)
        self.pod = deployment["spec"]["template"]
        (self.container,) = self.pod["spec"]["containers"]

    def of(self, kind):
        return [item for item in self.objects if item["kind"] == kind]


@pytest.fixture(scope="module", params=["kubernetes", "kubernetes-gpu"])
def manifests(request, tmp_path_factory):
    return Manifests(request.param, tmp_path_factory.mktemp("manifests"))


def test_the_manifests_fit_the_kubernetes_schemas(manifests):
    subprocess.run(["kubernetes-validate", "--strict", "-k", "1.30", manifests.path], check=True)


def test_the_server_accepts_the_configuration(manifests):
    settings = manifests.config
    assert recipes(settings, manifests.config_path)
    listening.check_exposure(settings, has_tokens=bool(settings.auth.tokens_file))
    mounts = {PurePosixPath(mount["mountPath"]) for mount in manifests.container["volumeMounts"]}
    files = (
        settings.auth.tokens_file,
        settings.auth.admin_tokens_file,
        manifests.container["args"][-1],
    )
    assert {PurePosixPath(file).parent for file in files} <= mounts


def test_the_ledger_accepts_the_pods_sizes(manifests, tmp_path):
    resources = manifests.container["resources"]
    assert resources["requests"] == resources["limits"]
    memory = TypeAdapter(ByteSize).validate_python(resources["limits"]["memory"] + "B")
    capacities = {"host_ram": memory - COORDINATOR_BYTES}
    if resources["limits"].get("nvidia.com/gpu"):
        capacities["gpu:0"] = SMALLEST_CARD_BYTES
    ledger, demands = Ledger(capacities), []
    for recipe in recipes(manifests.config, manifests.config_path):
        with (weights := tmp_path / recipe.name).open("wb") as file:
            file.truncate(FILE_BYTES[recipe.source])
        sizes = launches.reservation(recipe, [PinnedFile(weights, "")])
        ledger.check_devices(recipe.name, sizes)
        demands.append((recipe.name, recipe.config.replicas, sizes))
    ledger.check(demands)


def test_the_image_has_each_engines_environment(manifests):
    tag = manifests.container["image"].partition(":")[2]
    dockerfile = (DEPLOY / "docker" / f"{tag}.Dockerfile").read_text()
    built = " ".join(re.findall(r'ARG ENGINES="(.*)"', dockerfile)).split()
    engines = [recipe.engine for recipe in recipes(manifests.config, manifests.config_path)]
    assert {engine.name for engine in engines if engine.manifest.environment} == set(built)


def test_the_timers_agree(manifests):
    drain, container = manifests.config.drain, manifests.container
    _, pre_stop = container["lifecycle"]["preStop"]["exec"]["command"]
    needed_s = float(pre_stop) + max(drain.grace_s + drain.flush_s, drain.linger_s) + EXIT_S
    sidecar = yaml.safe_load(manifests.pod["metadata"]["annotations"]["proxy.istio.io/config"])
    sidecar_s = seconds(sidecar["terminationDrainDuration"])
    assert needed_s <= sidecar_s < manifests.pod["spec"]["terminationGracePeriodSeconds"]

    (check,) = ENVOY["clusters"][0]["health_checks"]
    assert max(seconds(check["interval"]), seconds(check["no_traffic_interval"])) < drain.linger_s
    proxy = ENVOY["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
    streams = proxy["route_config"]["virtual_hosts"][0]["routes"][0]["route"]
    assert seconds(streams["idle_timeout"]) > manifests.config.limits.stall_timeout_s


def test_the_ports_and_names_agree(manifests):
    settings, container, pod = manifests.config, manifests.container, manifests.pod["metadata"]
    listens = {"grpc": settings} | {n: getattr(settings, n) for n in ("http", "health", "metrics")}
    ports = {name: int(table.listen.rpartition(":")[2]) for name, table in listens.items()}
    assert {port["name"]: port["containerPort"] for port in container["ports"]} == ports
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert container[probe]["grpc"]["port"] == ports["health"]
    assert int(pod["annotations"]["prometheus.io/port"]) == ports["metrics"]

    services, (budget,) = manifests.of("Service"), manifests.of("PodDisruptionBudget")
    assert budget["spec"]["selector"]["matchLabels"] == pod["labels"]
    assert all(service["spec"]["selector"] == pod["labels"] for service in services)
    (headless,) = (s["metadata"]["name"] for s in services if s["spec"].get("clusterIP") == "None")
    (endpoint,) = ENVOY["clusters"][0]["load_assignment"]["endpoints"][0]["lb_endpoints"]
    target = endpoint["endpoint"]["address"]["socket_address"]
    assert target == {"address": headless, "port_value": ports["grpc"]}


def test_envoy_accepts_its_configuration_unchanged():
    command = ["envoy", "--mode", "validate", "-l", "error", "-c", DEPLOY / "envoy/envoy.yaml"]
    subprocess.run(command, check=True)


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_the_dockerfiles_pass_the_linter_and_run_as_the_pods_user(manifests, name):
    path = DEPLOY / "docker" / f"{name}.Dockerfile"
    subprocess.run(["hadolint", path], check=True)
    *_, user = (line for line in path.read_text().splitlines() if line.startswith("USER"))
    assert int(user.split()[1]) == manifests.pod["spec"]["securityContext"]["runAsUser"] != 0
