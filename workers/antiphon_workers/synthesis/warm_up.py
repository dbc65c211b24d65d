"""Warm-up of a synthesis engine: prove that it speaks, and find how many streams it can feed."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from antiphon.worker.v1.worker_pb2 import WarmUpResponse
from antiphon_workers.runtime.engine import EngineDeadError
from antiphon_workers.runtime.synthesis import Finish, SynthesisEngine
from antiphon_workers.runtime.trace import Trace

_HEADROOM = 0.65
"""The share of the engine's own speed that is promised to listeners. The rest pays for gRPC,
for short sentences, which cost more for each second, and for bursts of arrivals."""

_LONGEST_TRIAL_S = 1.5
"""A trial stops this long after its first audio, so that slow models start in bounded time."""

_SHORTEST_MEASUREMENT_S = 0.4
_WORTHWHILE_GAIN = 1.1
"""Doubling the batch must raise throughput this much for the larger size to be chosen."""


def synthesis(engine: SynthesisEngine[Any], measure_capacity: bool) -> WarmUpResponse:
    speed = _trial(engine, streams=1)
    if not measure_capacity and speed > 1:
        return WarmUpResponse(realtime=True)
    if engine.info.interruptible:  # otherwise a second, warm run may take minutes
        speed = _measure(engine, streams=1)
    response = WarmUpResponse(realtime=speed > 1)
    if measure_capacity:
        best_batch, best_speed = 1, speed
        while (batch := min(2 * best_batch, engine.info.max_batch)) > best_batch:
            if (speed := _measure(engine, batch)) < best_speed * _WORTHWHILE_GAIN:
                break
            best_batch, best_speed = batch, speed
        live_streams = max(1, int(best_speed * _HEADROOM))
        response.capacity = live_streams if response.realtime else best_batch
    return response


def _measure(engine: SynthesisEngine[Any], streams: int) -> float:
    until = time.monotonic() + _SHORTEST_MEASUREMENT_S
    speeds = [_trial(engine, streams)]
    while time.monotonic() < until:
        speeds.append(_trial(engine, streams))
    return float(np.median(speeds))


def _trial(engine: SynthesisEngine[Any], streams: int) -> float:
    """Speak a sentence on each of several streams, and return the audio seconds made a second."""
    request = engine.warm_up_request()
    started_at, stop_at = time.monotonic(), float("inf")
    states = [engine.start(replace(request, seed=seed), Trace()) for seed in range(streams)]
    samples, audible, detail = 0, False, ""
    while states and time.monotonic() < stop_at:
        unfinished = []
        for state, speech in zip(states, engine.step(states), strict=True):
            if speech.finish is Finish.ERROR:
                raise EngineDeadError(f"warm-up failed: {speech.detail}")
            if speech.audio is not None and len(speech.audio):
                if not np.isfinite(speech.audio).all():
                    raise EngineDeadError("warm-up failed: the audio holds NaN or infinity")
                samples += len(speech.audio)
                audible = audible or bool(speech.audio.any())
            if speech.finish:
                detail = speech.detail
                engine.release(state)
            else:
                unfinished.append(state)
        states = unfinished
        if audible:
            stop_at = min(stop_at, time.monotonic() + _LONGEST_TRIAL_S)
    elapsed = time.monotonic() - started_at
    for state in states:
        engine.release(state)
    if not audible:
        made = "only silence" if samples else "no audio"
        raise EngineDeadError(f"warm-up failed: the model made {made} for a sentence. {detail}")
    return samples / engine.info.sample_rate_hz / elapsed
