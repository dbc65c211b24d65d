import json
import os
import re
import signal
import time
from pathlib import Path

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import inject
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from antiphon.v1.synthesis_pb2 import SynthesizeRequest
from antiphon.v1.synthesis_pb2_grpc import SynthesisServiceStub
from antiphon_client import SegmentEnd, SynthesisConfig
from tests.support.collector import collecting
from tests.support.harness import antiphon, eventually
from tests.support.nodes import DIRECT, METRICS, metric, scrape
from tests.support.scripted import (
    at_work,
    failing,
    model,
    pcm_config,
    ready_again,
    scripted_server,
    speech,
    until,
)


@pytest.fixture(scope="module")
def collector():
    with collecting() as running:
        yield running


@pytest.fixture(scope="module")
def node(tmp_path_factory, collector):
    tables = [
        f'{METRICS}[tracing]\nendpoint = "{collector.endpoint}"\n',
        model("m"),
        model("slow", options={"decode_ms": 150}, capacity=1, queue=0),
        model("ears", "scripted-asr"),
    ]
    env = {"ANTIPHON_LOG_FORMAT": "json", "OTEL_BSP_SCHEDULE_DELAY": "50"}
    with scripted_server(tmp_path_factory.mktemp("observed"), *tables, env=env) as server:
        yield server


def synthesize(node, request_id, headers):
    request = SynthesizeRequest(text="Hi.", config=SynthesisConfig(request_id=request_id))
    with grpc.insecure_channel(node.address, DIRECT) as channel:
        return SynthesisServiceStub(channel).Synthesize(request, metadata=list(headers.items()))


def logged(node, request_id):
    entries = map(json.loads, node.log.splitlines())
    return next(entry for entry in entries if entry.get("request_id") == request_id)


def test_one_trace_spans_caller_coordinator_and_worker(node, collector):
    provider = TracerProvider(resource=Resource({"service.name": "caller"}))
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(collector.endpoint)))
    with provider.get_tracer("test").start_as_current_span("turn"):
        inject(headers := {"x-request-id": "from-the-proxy"})
        profile = synthesize(node, "traced", headers).profile
    provider.shutdown()

    call = collector.call("traced")
    (caller,) = (exported for exported in collector.spans if exported.service == "caller")
    assert collector.children(caller) == [call]
    assert (call.service, call.span.name) == ("antiphon", "antiphon.v1.SynthesisService/Synthesize")
    stages = collector.children(call)
    assert {(e.service, e.span.name) for e in stages} >= {
        ("antiphon", "validate"),
        ("antiphon-worker", "decode"),
        ("antiphon-worker", "synth"),
    }
    for _, span in (call, *stages):
        assert span.trace_id == caller.span.trace_id
        assert caller.span.start_time_unix_nano < span.start_time_unix_nano
        assert span.end_time_unix_nano < caller.span.end_time_unix_nano
    totals = [ms for key, ms in call.attributes.items() if key.startswith("antiphon.stage.")]
    assert sum(totals) == pytest.approx(profile.total_ms)

    entry = logged(node, "traced")
    assert entry["trace_id"] == caller.span.trace_id.hex()
    assert (entry["x_request_id"], entry["model"], entry["outcome"]) == (
        "from-the-proxy",
        "m",
        "OK",
    )


def test_the_callers_choice_not_to_sample_stands_and_a_bad_header_is_ignored(node, collector):
    synthesize(node, "unsampled", {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-00"})
    synthesize(node, "garbled", {"traceparent": "00-nonsense"})
    assert not collector.call("garbled").span.parent_span_id
    assert "ab" * 16 not in {exported.span.trace_id.hex() for exported in collector.spans}


def test_a_long_call_has_a_bounded_trace(node, collector):
    list(
        node.client.stream_synthesize("Many more words. " * 30, SynthesisConfig(request_id="long"))
    )
    call = collector.call("long")
    assert len(collector.children(call)) == 256
    assert call.attributes["antiphon.stage_spans_left_out"] > 0


def test_nothing_that_leaves_the_node_holds_the_users_words(node, collector):
    node.client.synthesize("Xylophone.")
    heard = node.client.recognize(speech(0), pcm_config(hotwords=["xylophone"]))
    assert "xylophone" in heard.text
    for field in ("model", "voice"):
        config = SynthesisConfig(request_id=field, **{field: "xylophone"})
        with pytest.raises(Exception, match="xylophone"):
            node.client.synthesize("Hi.", config)
    assert collector.call("voice").span.status.message == "UNKNOWN_VOICE"
    assert "xylophone" not in (str(collector.spans) + scrape(node) + node.log).lower()


def test_metrics_agree_with_the_profile(node):
    def figures():
        return [
            metric(node, "antiphon_calls_total", model="ears", priority="batch", outcome="OK"),
            metric(node, "antiphon_first_output_seconds_count", model="ears"),
            metric(node, "antiphon_audio_seconds_total", model="ears"),
            metric(node, "antiphon_stage_seconds_sum", model="ears"),
            metric(node, "antiphon_real_time_factor_sum", model="ears"),
        ]

    before = figures()
    profile = node.client.recognize(speech(0), pcm_config()).profile
    assert [now - then for now, then in zip(figures(), before, strict=True)] == pytest.approx(
        [1, 1, profile.audio_seconds, profile.total_ms / 1000, profile.real_time_factor]
    )


def test_a_live_stream_is_counted_and_its_first_output_leaves_out_the_clients_delay(node):
    with node.client.stream_synthesize(config=SynthesisConfig(model="slow")) as stream:
        next(stream)
        time.sleep(0.5)
        stream.send("Slow. Go")
        until(SegmentEnd, stream)
        # Each step takes 150 ms and makes 100 ms of audio.
        assert metric(node, "antiphon_audio_seconds_total", model="slow") == pytest.approx(0.4)
        assert metric(node, "antiphon_playback_gaps_total", model="slow") >= 1
        assert metric(node, "antiphon_playback_gap_seconds_total", model="slow") > 0
        stream.end()
        *_, profile = stream
    assert metric(node, "antiphon_audio_seconds_total", model="slow") == pytest.approx(0.6)
    first_output_s = metric(node, "antiphon_first_output_seconds_sum", model="slow")
    assert 0.15 <= first_output_s < profile.first_output_ms / 1000 - 0.1


def test_load_and_refusals_are_reported(node):
    config = SynthesisConfig(model="slow")
    with at_work(node.client, config):
        with failing("RESOURCE_EXHAUSTED", "OVERLOADED"):
            next(node.client.stream_synthesize("Hi.", config))
        for name in ("load_ratio", "active_slots", "capacity_slots", "open_calls"):
            assert metric(node, f"antiphon_{name}", model="slow") == 1
        with node.client.stream_synthesize("Hi.", SynthesisConfig(model="slow", priority=2)):
            eventually(lambda: metric(node, "antiphon_queued_calls", model="slow") == 1)
            assert metric(node, "antiphon_load_ratio", model="slow") == 2
    assert metric(node, "antiphon_refusals_total", model="slow", reason="OVERLOADED") == 1
    eventually(lambda: metric(node, "antiphon_load_ratio", model="slow") == 0)


def test_restarts_and_the_ledger_are_reported(node):
    os.kill(node.worker("m").pid, signal.SIGKILL)
    ready_again(node, "m", 1)
    assert metric(node, "antiphon_worker_restarts_total", model="m", replica="0") == 1
    assert metric(node, "antiphon_worker_ready") == 3
    entry = node.client.get_status().ledger[0]
    for figure in ("reserved_bytes", "capacity_bytes"):
        reported = metric(node, f"antiphon_ledger_{figure}", resource=entry.resource)
        assert reported == getattr(entry, figure)


def test_the_manual_lists_exactly_the_metrics_that_are_served(node):
    manual = (Path(__file__).parents[3] / "docs/operating/observability.md").read_text()
    served = set(re.findall(r"^# TYPE (antiphon_\w+)", scrape(node), re.MULTILINE))
    assert served == set(re.findall(r"^\| `(antiphon_\w+)`", manual, re.MULTILINE))


def test_the_standard_variables_turn_traces_on_and_the_last_are_exported(tmp_path, collector):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint, "OTEL_SERVICE_NAME": "voice"}
    env["OTEL_BSP_SCHEDULE_DELAY"] = "3600000"
    with scripted_server(tmp_path, model("m"), env=env) as server:
        server.client.synthesize("Hi.", SynthesisConfig(request_id="last"))
    stages = collector.children(collector.call("last"))
    assert {exported.service for exported in stages} == {"voice", "voice-worker"}


def test_spans_have_both_generations_of_rpc_attributes(node, collector):
    with failing("INVALID_ARGUMENT", "UNKNOWN_VOICE"):
        node.client.synthesize("Hi.", SynthesisConfig(request_id="named", voice="nobody"))
    attributes = collector.call("named").attributes
    assert {key: value for key, value in attributes.items() if "antiphon." not in key} == {
        "rpc.system": "grpc",
        "rpc.service": "antiphon.v1.SynthesisService",
        "rpc.method": "Synthesize",
        "rpc.grpc.status_code": 3,
        "rpc.system.name": "grpc",
        "rpc.status_code": "INVALID_ARGUMENT",
        "error.type": "INVALID_ARGUMENT",
    }


def test_the_standard_variables_choose_the_propagator_and_the_convention(tmp_path, collector):
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.endpoint, "OTEL_PROPAGATORS": "b3multi"}
    env["OTEL_SEMCONV_STABILITY_OPT_IN"] = "http, rpc"
    headers = {"x-b3-traceid": "ef" * 16, "x-b3-spanid": "12" * 8, "x-b3-sampled": "1"}
    with scripted_server(tmp_path, model("m"), env=env) as server:
        synthesize(server, "b3", headers)
    call = collector.call("b3")
    assert call.span.trace_id.hex() == "ef" * 16
    assert call.attributes["rpc.method"] == "antiphon.v1.SynthesisService/Synthesize"
    arguments = ["serve", "--listen", "127.0.0.1:0", "--config", tmp_path / "antiphon.toml"]
    refused = antiphon(*arguments, env=env | {"OTEL_PROPAGATORS": "b4"}, timeout=60)
    assert refused.stderr.startswith("error: OTEL_PROPAGATORS: Propagator b4")


def test_a_refusal_to_start_is_json_too(tmp_path):
    result = antiphon("serve", "--log-format", "json", "--config", tmp_path / "absent.toml")
    entry = json.loads(result.stderr)
    assert entry["level"] == "error" and "absent.toml" in entry["message"]
