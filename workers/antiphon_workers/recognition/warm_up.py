"""Proof that an engine hears words, and a measure of how many live streams it can follow."""

import time
from typing import Any

import numpy as np

from antiphon.worker.v1.worker_pb2 import WarmUpResponse
from antiphon_workers.models.clip import CLIP_TEXT, spoken_clip
from antiphon_workers.recognition.detection.endpointing import SPEECH_PROBABILITY, WINDOW
from antiphon_workers.recognition.detection.voice_activity import Judge
from antiphon_workers.runtime.engine import EngineDeadError, Samples
from antiphon_workers.runtime.recognition import (
    SAMPLE_RATE_HZ,
    Failure,
    Query,
    RecognitionEngine,
    RecognitionInfo,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Trace

MEASURE_SECONDS = 2.0
TRIALS = 3
"""The best of these counts, because other workers are starting on the same cores."""

FINALS_SHARE = 0.5
"""The part of the time that finals may take at capacity. Utterances end at random, and a queue's
wait passes the length of one job at half load. Interims use what is left."""


def warm_up(
    engine: RecognitionEngine[Any],
    info: RecognitionInfo,
    judge: Judge,
    measure_capacity: bool,
    *,
    on_gpu: bool,
) -> WarmUpResponse:
    clip = spoken_clip()
    clip_seconds = len(clip) / SAMPLE_RATE_HZ
    if max(judge([(clip[: len(clip) // WINDOW * WINDOW], b"")])[0].probabilities) < (
        SPEECH_PROBABILITY
    ):
        raise EngineDeadError("voice activity detection found no speech in the warm-up sentence")

    query = Query(audio=clip, final=True)
    if on_gpu:  # A first query compiles kernels, and would pass for a model that is too slow.
        _seconds_each(engine, query, 1)
    costs = {1: _seconds_each(engine, query, 1)}
    response = WarmUpResponse(realtime=costs[1] < clip_seconds)
    deadline = time.monotonic() + MEASURE_SECONDS
    if measure_capacity and response.realtime and clip_seconds <= info.short_seconds:
        # A live utterance of this length is heard after the speech before it, which costs more.
        query = Query(audio=np.tile(clip, 2), settled_text=CLIP_TEXT, final=True)
        costs = {1: _seconds_each(engine, query, 1)}
    size = 1
    while measure_capacity and size <= engine.info.max_batch:
        for _ in range(TRIALS):
            if time.monotonic() + size * min(costs.values()) < deadline:
                costs[size] = min(costs.get(size, np.inf), _seconds_each(engine, query, size))
        size *= 2

    if measure_capacity:
        best = min(costs, key=costs.__getitem__)
        streams = min(
            int(FINALS_SHARE * clip_seconds / costs[best]), _scanner_capacity(judge, clip)
        )
        response.capacity = max(streams, 1) if response.realtime else best
    return response


def _seconds_each(engine: RecognitionEngine[Any], query: Query, size: int) -> float:
    """Answer the query `size` times in one batch."""
    info = engine.info
    request = UtteranceRequest(language="" if info.language_detection else info.languages[0])
    started_at = time.perf_counter()
    waiting = states = [engine.start(request, Trace()) for _ in range(size)]
    for state in states:
        engine.ask(state, query)
    while waiting:
        answers = engine.step(waiting)
        for answer in filter(None, answers):
            if isinstance(answer, Failure):
                raise EngineDeadError(f"warm-up failed: {answer.detail}")
            if not any(map(str.isalnum, answer.text)):
                raise EngineDeadError(
                    "the model loaded, but heard no words in the warm-up sentence"
                )
        waiting = [state for state, a in zip(waiting, answers, strict=True) if a is None]
    for state in states:
        engine.release(state)
    return (time.perf_counter() - started_at) / size


def _scanner_capacity(judge: Judge, clip: Samples) -> int:
    """The streams that would fill the voice activity thread, arriving a few windows at a time."""
    batch = [(clip[: 4 * WINDOW], b"")] * 32
    started_at = time.thread_time()
    judge(batch)
    seconds = max(time.thread_time() - started_at, 1e-3)
    return int(sum(len(audio) for audio, _ in batch) / SAMPLE_RATE_HZ / seconds)
