import grpc
import pytest
import riva.client
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from tests.server.frontends.grpc.riva.calls import refused
from tests.support.harness import PLUGINS, antiphon
from tests.support.scripted import model, scripted_server

SERVICES = {"nvidia.riva.asr.RivaSpeechRecognition", "nvidia.riva.tts.RivaSpeechSynthesis"}


@pytest.fixture
def without_the_extra(tmp_path):
    """An environment where an empty package hides NVIDIA's."""
    (package := tmp_path / "hidden" / "riva").mkdir(parents=True)
    (package / "__init__.py").touch()
    return {"PYTHONPATH": f"{package.parent}:{PLUGINS}"}


def refusal(folder, table, env=None):
    (path := folder / "antiphon.toml").write_text(table + model("ears", "scripted-asr"))
    done = antiphon("serve", "--config", path, "--listen", "127.0.0.1:0", env=env, timeout=60)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def test_switched_off_it_is_not_served_and_needs_no_extra(tmp_path, without_the_extra):
    tables = ["[riva]\nenabled = false\n", model("voice")]
    with scripted_server(tmp_path, *tables, env=without_the_extra) as server:
        assert server.client.synthesize("Hello.").audio
        auth = riva.client.Auth(uri=server.address)
        with auth.channel, refused("UNIMPLEMENTED"):
            riva.client.SpeechSynthesisService(auth).synthesize("Hello.")


def test_switched_on_without_the_extra_it_says_what_to_install(tmp_path, without_the_extra):
    assert 'pip install ".[riva]"' in refusal(tmp_path, "riva.enabled = true\n", without_the_extra)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("[riva]\nenable = true\n", "did you mean 'enabled'"),
        ('[riva]\nenabled = true\nmodel_aliases.big = "eers"\n', "did you mean 'ears'"),
    ],
)
def test_a_mistake_in_the_table_is_refused_at_the_start(tmp_path, table, words):
    assert words in refusal(tmp_path, table)


def test_health_and_reflection_know_the_services(node):
    with grpc.insecure_channel(node.address) as channel:
        reflected = ProtoReflectionDescriptorDatabase(channel)
        assert set(reflected.get_services()) >= SERVICES
        for name in SERVICES:
            assert reflected.FindFileContainingSymbol(name).service
            request = health_pb2.HealthCheckRequest(service=name)
            status = health_pb2_grpc.HealthStub(channel).Check(request).status
            assert status == health_pb2.HealthCheckResponse.SERVING
