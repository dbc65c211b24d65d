"""The least time that this machine could take: every weight read once a pass, then the vocoder."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from antiphon_workers.models.qwen3.shape import DecoderShape
from antiphon_workers.models.qwen3_tts.checkpoint import Checkpoint

VOCODER_FLOP_PER_SECOND = 62e9
"""For each second of audio, by direct convolution, as the makers' code does it."""

SPECTRAL_VOCODER_FLOP_PER_SECOND = 41e9
"""With 34 G of those done in 23/70 of the products, and 2 G for the transforms."""


@dataclass(frozen=True)
class Machine:
    bytes_per_second: float
    flop_per_second: float

    def floor(self, checkpoint: Checkpoint, vocoder_flop: float) -> float:
        """As a real-time factor, for one stream with weights of one byte."""
        frames_per_second = checkpoint.sample_rate_hz / checkpoint.frame_samples
        read_bytes = weights_per_frame(checkpoint) * frames_per_second
        return read_bytes / self.bytes_per_second + vocoder_flop / self.flop_per_second


def measure_machine(threads: int) -> Machine:
    memory = np.ones((threads, (1 << 30) // 8 // threads), np.int64)  # far larger than any cache
    with ThreadPoolExecutor(threads) as pool:
        reading_s = _best_of(lambda: list(pool.map(np.max, memory)))
    square = np.ones((2048, 2048), np.float32)
    multiplying_s = _best_of(lambda: square @ square)
    return Machine(memory.nbytes / reading_s, 2 * len(square) ** 3 / multiplying_s)


def weights_per_frame(checkpoint: Checkpoint) -> int:
    def one_pass(config: dict) -> int:
        shape = DecoderShape.from_config(config)
        attention = 2 * (shape.heads + shape.kv_heads) * shape.head_width
        layer = shape.width * (attention + 3 * shape.mlp_width)
        return shape.layers * layer + shape.width * config["vocab_size"]

    talker = checkpoint.talker
    passes = talker["num_code_groups"] - 1
    return one_pass(talker) + passes * one_pass(talker["code_predictor_config"])


def _best_of(work: Callable[[], object], rounds: int = 10) -> float:
    times = []
    for _ in range(rounds):
        started_at = time.perf_counter()
        work()
        times.append(time.perf_counter() - started_at)
    return min(times)
