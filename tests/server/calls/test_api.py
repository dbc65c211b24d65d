"""The call layer with no front end over it."""

import asyncio
import logging
from dataclasses import replace

import pytest

from antiphon.v1 import recognition_pb2 as asr
from antiphon.v1 import synthesis_pb2 as tts
from antiphon.v1.operations_pb2 import TASK_RECOGNITION, TASK_SYNTHESIS
from antiphon_server import config
from antiphon_server.calls.api import Api
from antiphon_server.calls.caller import Caller
from antiphon_server.concurrency import alongside
from antiphon_server.errors import CallError
from antiphon_server.node import Node
from antiphon_server.observability.telemetry import observing
from antiphon_server.security.tokens import Tokens
from tests.support.collector import collecting
from tests.support.harness import WITH_PLUGINS
from tests.support.scripted import expected_pcm, pcm_config, speech

TRACE_ID = "ab" * 16
METHODS = ["speak", "speak live", "hear", "hear live"]


def caller(method, token="secret"):
    headers = {
        "authorization": f"Bearer {token}",
        "traceparent": f"00-{TRACE_ID}-{'cd' * 8}-01",
        "x-request-id": f"my {method}",
    }
    return Caller("carrier pigeon", method, headers)


async def streamed(api, method, task, run, *requests):
    responses = []

    async def events():
        for request in requests:
            yield request

    async def send(response):
        responses.append(response)

    async with api.open(caller(method), task) as call:
        await run(call, events(), send)
    assert responses[0].HasField("started") and responses[-1].HasField("profile")
    return responses


async def all_four(api):
    await api.node.changes.until(lambda: api.node.started)
    seeded = tts.SynthesisConfig(seed=7)
    async with api.open(caller("speak"), TASK_SYNTHESIS) as call:
        spoken = await api.synthesize(call, tts.SynthesizeRequest(config=seeded, text="Hello."))
    requests = [tts.StreamSynthesizeRequest(config=seeded)]
    requests += [tts.StreamSynthesizeRequest(text={"text": part}) for part in ("Hel", "lo.")]
    events = await streamed(api, "speak live", TASK_SYNTHESIS, api.stream_synthesize, *requests)
    assert spoken.audio == b"".join(event.audio.data for event in events) == expected_pcm(7, 5)

    async with api.open(caller("hear"), TASK_RECOGNITION) as call:
        heard = await api.recognize(
            call, asr.RecognizeRequest(config=pcm_config(), audio=speech(0))
        )
    requests = [{"config": pcm_config()}, {"audio": {"data": speech(0)}}]
    requests = [asr.StreamRecognizeRequest(**request) for request in requests]
    events = await streamed(api, "hear live", TASK_RECOGNITION, api.stream_recognize, *requests)
    assert heard.text.startswith("word0")
    assert [e.transcript.text for e in events if e.transcript.is_final] == [heard.text]

    with pytest.raises(CallError, match="deadline"):
        async with api.open(replace(caller("dawdle"), timeout_s=0.01), TASK_SYNTHESIS):
            await asyncio.Future()
    with pytest.raises(CallError, match="token is missing or wrong"):
        api.open(caller("speak", token="guess"), TASK_SYNTHESIS)
    with pytest.raises(CallError, match="admin token"):
        api.operations.list_requests(caller("list"))


async def test_all_four_calls_run_with_tokens_traces_and_logs(monkeypatch, caplog):
    monkeypatch.setenv("PYTHONPATH", WITH_PLUGINS["PYTHONPATH"])
    monkeypatch.setenv("ANTIPHON_AUTH_TOKENS", "secret")
    caplog.set_level(logging.INFO, "antiphon_server")
    models = {name: {"engine": name, "capacity": 2} for name in ("scripted", "scripted-asr")}
    with collecting() as collector:
        settings = config.Config(models=models, tracing={"endpoint": collector.endpoint})
        api = Api(Node(settings, None), Tokens(settings.auth))
        async with observing(api):
            await alongside(all_four(api), api.node.run())
        records = reversed(api.calls.history.newest_first())
        calls = [await asyncio.to_thread(collector.call, record.request_id) for record in records]

    assert [call.span.name for call in calls] == METHODS
    for call in calls:
        assert call.span.trace_id.hex() == TRACE_ID
        assert call.attributes["rpc.system"] == "carrier pigeon"
        assert "antiphon-worker" in {child.service for child in collector.children(call)}
    logged = [record.fields for record in caplog.records if hasattr(record, "fields")]
    assert logged.pop()["outcome"] == "TIMED_OUT"
    assert [(line["x_request_id"], line["trace_id"], line["outcome"]) for line in logged] == [
        (f"my {method}", TRACE_ID, "OK") for method in METHODS
    ]
