"""The least time that this machine could take: every weight read once a pass, then the vocoder."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from antiphon_workers.models.qwen3.shape import DecoderShape
from antiphon_workers.models.qwen3_tts.checkpoint import Checkpoint

VOCODER_FLOP_PER_SECOND = 62e9
"""For each second of audio, by direct convolution, as the makers' code does it."""


@dataclass(frozen=True)
class Machine:
    bytes_per_second: float
    flop_per_second: float


class Floor(NamedTuple):
    """For one frame of one stream, with weights of one byte."""

    talker_s: float
    predictor_s: float
    vocoder_s: float


def measure_machine(threads: int) -> Machine:
    memory = np.ones((threads, (1 << 30) // 8 // threads), np.int64)  # far larger than any cache
    with ThreadPoolExecutor(threads) as pool:
        reading_s = _best_of(lambda: list(pool.map(np.max, memory)))
    square = np.ones((2048, 2048), np.float32)
    multiplying_s = _best_of(lambda: square @ square)
    return Machine(memory.nbytes / reading_s, 2 * len(square) ** 3 / multiplying_s)


def frame_floor(machine: Machine, checkpoint: Checkpoint) -> Floor:
    def one_pass_s(config: dict) -> float:
        shape = DecoderShape.from_config(config)
        attention = 2 * (shape.heads + shape.kv_heads) * shape.head_width
        layer = shape.width * (attention + 3 * shape.mlp_width)
        weights = shape.layers * layer + shape.width * config["vocab_size"]
        return weights / machine.bytes_per_second

    talker, frame_s = checkpoint.talker, checkpoint.frame_samples / checkpoint.sample_rate_hz
    return Floor(
        one_pass_s(talker),
        one_pass_s(talker["code_predictor_config"]) * (talker["num_code_groups"] - 1),
        VOCODER_FLOP_PER_SECOND * frame_s / machine.flop_per_second,
    )


def _best_of(work: Callable[[], object], rounds: int = 10) -> float:
    times = []
    for _ in range(rounds):
        started_at = time.perf_counter()
        work()
        times.append(time.perf_counter() - started_at)
    return min(times)
