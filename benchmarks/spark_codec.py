"""BiCodec at its released size: bounded windows against decoding the history again.

Needs only torch, NumPy and safetensors. The weights are random, which costs the same.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import torch

from antiphon_workers.engines.spark_tts.bicodec.decoder import Decoder
from antiphon_workers.engines.spark_tts.bicodec.weights import Weights
from antiphon_workers.engines.spark_tts.windows import SAMPLE_RATE_HZ, SAMPLES_PER_TOKEN
from benchmarks.report import Row, report
from tests.support.checkpoints import spark_codec as spark_checkpoint
from tests.support.spark_streaming import stream

Result = TypeVar("Result")
Codes = Sequence[Sequence[int]]

TOKENS_PER_SECOND = SAMPLE_RATE_HZ // SAMPLES_PER_TOKEN
SECONDS = (3, 10, 30)
HISTORY_EVERY_TOKENS = 24
FLAT = 1.25
"""The dearest second of audio may cost this many times the cheapest."""


def timed(work: Callable[[], Result], repeats: int) -> tuple[float, Result]:
    """The least time. `Decoder.decode` returns host memory, so it has waited for the GPU."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return min(seconds), result


def codes(streams: int, seconds: int) -> tuple[Codes, Codes]:
    rng = np.random.default_rng(0)
    voices = rng.integers(np.prod(spark_checkpoint.LEVELS), size=(streams, 32))
    shape = streams, seconds * TOKENS_PER_SECOND
    return voices.tolist(), rng.integers(spark_checkpoint.SEMANTIC_CODES, size=shape).tolist()


def streamed(decoder: Decoder, streams: int, seconds: int, repeats: int) -> tuple[float, list]:
    voices, semantic = codes(streams, seconds)
    return timed(lambda: [chunks[0] for chunks in stream(decoder, voices, semantic)], repeats)


def history(decoder: Decoder, seconds: int, repeats: int) -> tuple[float, np.ndarray]:
    """The time to decode everything so far every 24 tokens, from five lengths, and the audio."""
    voices, (semantic,) = codes(1, seconds)
    lengths = np.linspace(HISTORY_EVERY_TOKENS, len(semantic), 5, dtype=int)
    runs = [
        timed(lambda n=n: decoder.decode(voices, [semantic[:n]], range(n)), repeats)
        for n in lengths
    ]
    calls = [*range(HISTORY_EVERY_TOKENS, len(semantic), HISTORY_EVERY_TOKENS), len(semantic)]
    return np.interp(calls, lengths, [spent for spent, _ in runs]).sum(), runs[-1][1][0]


def snr_db(audio: np.ndarray, whole: np.ndarray) -> float:
    return 10 * np.log10(np.var(whole) / np.mean((audio - whole) ** 2))


def against_history(decoder: Decoder, repeats: int) -> list[Row]:
    runs = {seconds: streamed(decoder, 1, seconds, repeats) for seconds in SECONDS}
    costs = {seconds: spent / seconds for seconds, (spent, _) in runs.items()}
    spread = max(costs.values()) / min(costs.values())
    longest = SECONDS[-1]
    ours, chunks = runs[longest]
    theirs, whole = history(decoder, longest, repeats)
    audio, first = np.concatenate(chunks), len(chunks[0])
    rest_db = snr_db(audio[first:], whole[first:])
    return [
        *(Row(f"Codec time a second, {s} s of audio", f"{1000 * costs[s]:.1f} ms") for s in costs),
        Row("Dearest of those to cheapest", f"{spread:.2f}", "", f"{FLAT}", spread <= FLAT),
        Row(
            f"Codec time for {longest} s",
            f"{ours:.3f} s ({theirs / ours:.1f} times lower)",
            f"{theirs:.3f} s",
            "8 times lower",
            theirs / ours >= 8,
        ),
        Row("First chunk against a whole decode", f"{snr_db(audio[:first], whole[:first]):.0f} dB"),
        Row("The rest against a whole decode", f"{rest_db:.0f} dB", "", "40 dB", rest_db >= 40),
    ]


def under_load(decoder: Decoder, streams: int, repeats: int) -> Row:
    voices, semantic = codes(streams, 10)
    first, _ = timed(lambda: next(stream(decoder, voices, semantic)), repeats)
    spent, _ = streamed(decoder, streams, 10, repeats)
    return Row(
        f"A batch of {streams}: first window; audio seconds a second",
        f"{1000 * first:.1f} ms; {streams * 10 / spent:.1f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--concurrency", default="", help="batch sizes to sweep, as in 1,5,10,20")
    arguments = parser.parse_args()
    on_gpu = arguments.device != "cpu"
    if on_gpu and not torch.cuda.is_available():
        parser.error(f"torch {torch.__version__} finds no GPU")
    tensors = {k: v.to(arguments.device) for k, v in spark_checkpoint.decoder_tensors().items()}
    decoder = Decoder(Weights(tensors), spark_checkpoint.RATES, spark_checkpoint.LEVELS)
    streamed(decoder, 1, SECONDS[0], repeats=1)
    # A GPU picks its kernels at the first sight of a shape. On a CPU a run is long enough as it is.
    repeats = 5 if on_gpu else 1
    rows = against_history(decoder, repeats)
    rows += [under_load(decoder, int(n), repeats) for n in arguments.concurrency.split(",") if n]
    where = torch.cuda.get_device_name(arguments.device) if on_gpu else "the CPU"
    report(f"BiCodec in float32 on {where}", rows, peer="History again every 24 tokens")


if __name__ == "__main__":
    main()
