"""A delay in each stage shows in that stage and in no other."""

import asyncio
import os
import signal
import threading
import time

import numpy as np
import pytest

from antiphon.v1.operations_pb2 import TASK_SYNTHESIS
from antiphon.v1.synthesis_pb2 import SynthesisConfig
from antiphon_client import AudioFormat, Finalize, SynthesisStarted
from antiphon_server import config
from antiphon_server.calls import packer, validation
from antiphon_server.calls.api import Api
from antiphon_server.calls.caller import Caller
from antiphon_server.node import Node
from antiphon_server.records.record import Record
from antiphon_server.security.tokens import Tokens
from tests.support.harness import eventually
from tests.support.scripted import (
    at_work,
    model,
    order,
    pcm_config,
    scripted_server,
    speech,
    until,
)

DELAY_MS = 1000
ENGINE_STAGES = ["prepare", "prefill", "merge", "decode", "synth"]


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    tables = [
        model("plain"),
        model("single", capacity=1),
        model("ears", "scripted-asr"),
    ]
    with scripted_server(tmp_path_factory.mktemp("stages"), *tables) as server:
        yield server


def check(profile, stage):
    stages = {timing.name: timing.total_ms for timing in profile.stages}
    assert sum(stages.values()) == pytest.approx(profile.total_ms)
    assert stages.pop(stage) >= 0.9 * DELAY_MS
    assert max(stages.values()) < DELAY_MS / 2, stages


def later(action):
    threading.Timer(DELAY_MS / 1000, action).start()


@pytest.mark.parametrize("stage", ENGINE_STAGES)
def test_a_slow_engine_stage(node, stage):
    began_at = time.monotonic()
    profile = node.client.synthesize(f"SLOW-{stage}").profile
    assert profile.total_ms <= (time.monotonic() - began_at) * 1000
    check(profile, stage)
    assert profile.real_time_factor == pytest.approx(
        profile.total_ms / 1000 / profile.audio_seconds
    )


def test_late_text(node):
    with node.client.stream_synthesize() as stream:
        until(SynthesisStarted, stream)
        later(lambda: (stream.send("Hi."), stream.end()))
        profile = list(stream)[-1]
    check(profile, "input_wait")
    assert profile.real_time_factor * profile.audio_seconds * 1000 < DELAY_MS / 2


def test_a_paced_listener(node):
    *_, profile = node.client.stream_synthesize("a" * 12, SynthesisConfig(max_lead_ms=100))
    check(profile, "client_wait")


def test_a_full_model(node):
    single = SynthesisConfig(model="single")
    with at_work(node.client, single) as blocker:
        later(blocker.cancel)
        check(node.client.synthesize("Hi.", single).profile, "admission_wait")


def test_a_worker_that_is_not_reading(node):
    pid = node.worker("plain").pid
    os.kill(pid, signal.SIGSTOP)
    later(lambda: os.kill(pid, signal.SIGCONT))
    check(node.client.synthesize("Hi.").profile, "dispatch_wait")


def behind_a_slow_step(node, name, start_other):
    """Start another call, and return once the worker is inside a slow step for it."""
    slow = order(node.folder, name, "slow")
    other = start_other()
    eventually(lambda: not slow.exists())
    return other


def test_another_calls_step(node):
    with behind_a_slow_step(node, "plain", lambda: node.client.stream_synthesize("Other.")):
        check(node.client.synthesize("Hi.").profile, "step_wait")


def test_a_final_behind_another_calls_step(node):
    def start():
        return node.client.stream_recognize([speech(0), Finalize()], pcm_config())

    with behind_a_slow_step(node, "ears", start):
        check(list(start())[-1], "finalize_wait")


async def test_a_slow_codec(monkeypatch):
    record = Record(TASK_SYNTHESIS)
    output = AudioFormat(encoding="AUDIO_ENCODING_FLAC", sample_rate_hz=16_000, channels=1)
    pack = packer.Packer(output, 16_000, record, streaming=True)
    monkeypatch.setattr(packer, "to_pcm16", lambda _: time.sleep(DELAY_MS / 1000) or b"")
    await pack.encode(np.zeros(1600, np.float32))
    record.end()
    check(record.profile(), "pack")


async def test_slow_validation(monkeypatch):
    async def slowly(given, *_):
        await asyncio.sleep(DELAY_MS / 1000)
        return given

    node = Node(config.Config(models={"m": config.ModelConfig(engine="scripted")}), None)
    monkeypatch.setattr(node.pools["m"], "serving", lambda: None)
    monkeypatch.setattr(validation, "synthesis_config", slowly)
    api = Api(node, Tokens(config.Auth()))
    async with api.open(Caller("test", "speak", {}), TASK_SYNTHESIS) as call:
        await api.validate_synthesis(call, SynthesisConfig())
    check(call.record.profile(), "validate")
