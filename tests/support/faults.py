"""Workers are killed, frozen, fail to load and talk nonsense while callers check every result."""

import itertools
import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from antiphon.v1.operations_pb2 import WORKER_STATE_READY
from antiphon_client import AntiphonError, Client, SynthesisConfig, Transcript
from tests.support.harness import eventually
from tests.support.scripted import (
    audio_of,
    expected_pcm,
    model,
    of,
    order,
    pcm_config,
    scripted_server,
    speech,
)

CALL_LIMIT_S = 120
"""A call that runs this long has hung."""

FAULTS = ["kill", "freeze", "exit during load", "garbage"]
POISONS = {"crashing text": "CRASH", "leaking text": "LEAK " + "y" * 280}
POISON_EVERY = 25


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)
    """By how they ended: right, right after a loss, wrong, hung, or an error's reason."""
    poisons: Counter[str] = field(default_factory=Counter)
    before: dict[str, int] = field(default_factory=dict)
    after: dict[str, int] = field(default_factory=dict)
    released: bool = False


class Refused(Exception):
    """A new call was told to retry before it had started, as when its model's worker restarts."""


def events_of(stream) -> list:
    try:
        started = next(stream)
    except AntiphonError as error:
        if error.reason in ("MODEL_NOT_READY", "OVERLOADED"):
            raise Refused from error
        raise
    return [started, *stream]


def speak(client: Client, rng: random.Random, _heard: list[Transcript]) -> tuple[bool, int]:
    frames = [rng.randint(2, 15) for _ in range(rng.randint(1, 3))]
    text, seed = " ".join("X" * count + "!" for count in frames), rng.getrandbits(32)
    events = events_of(
        client.stream_synthesize(text, SynthesisConfig(seed=seed), timeout_s=CALL_LIMIT_S)
    )
    return audio_of(events) == expected_pcm(seed, *frames), events[-1].counters["workers_lost"]


def hear(client: Client, _rng: random.Random, heard: list[Transcript]) -> tuple[bool, int]:
    events = events_of(client.stream_recognize(paced(), pcm_config(), timeout_s=CALL_LIMIT_S))
    return of(Transcript, events) == heard, events[-1].counters["workers_lost"]


def paced():
    """Two utterances at ten times speaking pace."""
    audio = speech(1.5, 0)
    for start in range(0, len(audio), 16_000):
        time.sleep(0.05)
        yield audio[start : start + 16_000]


def keep_calling(client: Client, call, seed: int, heard, stop: threading.Event) -> Counter[str]:
    rng, ends = random.Random(seed), Counter[str]()
    while not stop.wait(0.1):
        try:
            right, losses = call(client, rng, heard)
            ends["wrong" if not right else "right after a loss" if losses else "right"] += 1
        except Refused:
            ends["turned away"] += 1
        except AntiphonError as error:
            ends["hung" if error.code.name == "DEADLINE_EXCEEDED" else error.reason] += 1
    return ends


def workers_of(server):
    time.sleep(0.15)  # a status measures memory, which is too dear to poll for any faster
    return server.client.get_status().workers


def all_ready(server):
    workers = workers_of(server)
    return all(worker.state == WORKER_STATE_READY for worker in workers) and workers


def strike(server, fault: str, rng: random.Random) -> None:
    """Cause a fault once every worker is back, and wait until the server has noticed it."""
    workers = eventually(lambda: all_ready(server))
    victim = rng.choice(workers)
    time.sleep(rng.random() * 0.3)
    if fault == "garbage":
        order(server.folder, "voice", "garbage")
    else:
        if fault == "exit during load":
            order(server.folder, victim.model, "exit-in-load")
        os.kill(victim.pid, signal.SIGSTOP if fault == "freeze" else signal.SIGKILL)
    restarts = sum(worker.restarts for worker in workers)
    eventually(lambda: sum(w.restarts for w in workers_of(server)) > restarts)


def poison(server, text: str) -> str:
    """Send a request that kills workers, and return how it ended."""
    eventually(lambda: all_ready(server))
    config = SynthesisConfig(max_lead_ms=500, priority="PRIORITY_BATCH")
    try:
        list(server.client.stream_synthesize(text, config, timeout_s=CALL_LIMIT_S))
    except AntiphonError as error:
        return error.reason
    return "OK"


def holdings(server) -> dict[str, int]:
    status, coordinator = server.client.get_status(), psutil.Process(server.process.pid)
    # The least of several looks, since a reading of /proc or a closing socket takes one briefly.
    descriptors = min(time.sleep(0.1) or coordinator.num_fds() for _ in range(10))
    return {
        "Slots held or awaited": sum(worker.active + worker.queued for worker in status.workers),
        "Descriptors": descriptors,
        "Processes": len(coordinator.children(recursive=True)),
        "Bytes reserved": sum(entry.reserved_bytes for entry in status.ledger),
    }


@contextmanager
def calling(server, outcome: Outcome, seed: int = 0):
    """Six callers, for the length of the block."""
    rng, stop = random.Random(seed), threading.Event()
    heard = of(Transcript, server.client.stream_recognize(paced(), pcm_config()))
    assert len(heard) == 2
    outcome.before = holdings(server)
    with ThreadPoolExecutor(6) as pool:
        callers = [
            pool.submit(keep_calling, server.client, call, rng.getrandbits(32), heard, stop)
            for call in (speak, speak, speak, speak, hear, hear)
        ]
        try:
            yield
        finally:
            stop.set()
    for caller in callers:
        outcome.calls += caller.result()


def run(folder: Path, faults: int, seed: int) -> Outcome:
    rng, outcome, poisons = random.Random(seed), Outcome(), itertools.cycle(POISONS)
    tables = [
        model("voice", replicas=2, liveness_timeout_s=1.5, options={"decode_ms": 40}),
        model("ears", "scripted-asr", liveness_timeout_s=1.5, options={"decode_ms": 5}),
    ]
    with scripted_server(folder, *tables) as server:
        with calling(server, outcome, seed):
            for number in range(faults):
                if number % POISON_EVERY == POISON_EVERY - 1:
                    text = f"{POISONS[fault := next(poisons)]} {number}"  # one that is not known
                    outcome.poisons[poison(server, text)] += 1
                else:
                    strike(server, fault := FAULTS[number % len(FAULTS)], rng)
                outcome.faults[fault] += 1
        eventually(lambda: all_ready(server))
        outcome.after = holdings(server)
    outcome.released = "with 0 bytes still reserved" in server.log
    return outcome
