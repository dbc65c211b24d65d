"""Qwen3-ASR on the CPU, beside the makers' package in float32 on the same cores.

python -m benchmarks.qwen3_asr [MANIFEST] [--checkpoint FOLDER] [--precision fp32]

If the folder doesn't exist, a checkpoint of the 0.6B size is written there with random weights.
They take as long to run as trained ones but never stop writing, so the token budget is set to the
pace of speech. The manifest needs recordings of the kind `long`.
"""

import argparse
import os
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from antiphon_client import RecognitionConfig
from antiphon_server.supervision.environments import cache_folder
from antiphon_workers.engines.qwen3_asr.engine import Qwen3AsrEngine
from benchmarks.recordings import (
    BYTES_PER_SECOND,
    DEFAULT_MANIFEST,
    PCM,
    RATE_HZ,
    Recording,
    read_manifest,
)
from benchmarks.report import Row, report
from tests.heavy.qwen.asr_package import run_qwen_asr
from tests.support.checkpoints.qwen3_asr import write_checkpoint
from tests.support.harness import serve
from tests.support.scoring import as_floats
from tests.workers.engines.qwen3_asr.listening import Listener, context

THREADS = len(os.sched_getaffinity(0))
SECONDS = 5
TOKENS = 16
ROUNDS = 3
STREAMS = 4

INTERIMS = 10
INTERIM_SAMPLES = 63 * 512
"""2 s, rounded up to the realtime layer's windows."""

UNSETTLED_TOKENS = 5
"""The makers' streaming gives the model its last answer, less this many tokens."""

WORDS = ["you", "for", "calling", "and", "please", "tell", "me", "what", "can", "do", "today"]
"""One token each. Random weights agree with themselves on nothing, so these are what settles."""


def time_peer(checkpoint: Path, pcm: bytes) -> float:
    case = (as_floats(pcm), {"max_new_tokens": TOKENS})
    results = run_qwen_asr(checkpoint, [case] * (1 + ROUNDS), THREADS)[1:]
    print(f"qwen-asr wrote {len(results[0]['tokens'])} tokens")
    return median(result["seconds"] for result in results)


def clip_rows(checkpoint: Path, precision: str, pcm: bytes) -> list[Row]:
    peer = time_peer(checkpoint, pcm)
    configuration = f"""
        [models.asr]
        engine = "qwen3-asr"
        source = "{checkpoint}"
        threads = {THREADS}
        capacity = {STREAMS}
        [models.asr.options]
        precision = "{precision}"
        tokens_per_second = {TOKENS / SECONDS}
        fixed_segments = true
        segment_seconds = {SECONDS}
    """
    with tempfile.TemporaryDirectory() as folder, serve(configuration, Path(folder)) as server:

        def seconds_each(streams: int) -> float:
            started_at = time.perf_counter()
            with ThreadPoolExecutor(streams) as pool:
                configs = [RecognitionConfig(format=PCM)] * streams
                list(pool.map(server.client.recognize, [pcm] * streams, configs))
            return (time.perf_counter() - started_at) / streams

        profile = server.client.recognize(pcm, RecognitionConfig(format=PCM)).profile
        print(f"qwen3-asr wrote {profile.counters['tokens']} tokens")
        ours = median(seconds_each(1) for _ in range(ROUNDS))
        together = seconds_each(STREAMS)
        resident_bytes = server.worker().rss_bytes
    return [
        Row(
            f"{SECONDS} s of audio and {TOKENS} tokens, through `Recognize`",
            f"{ours:.2f} s ({peer / ours:.1f} times the speed)",
            f"{peer:.2f} s",
            "at least 3 times",
            peer / ours >= 3,
        ),
        Row("Of that, in ms", ", ".join(f"{t.name} {t.total_ms:.0f}" for t in profile.timers)),
        Row(f"The same, each of {STREAMS} calls at once", f"{together:.2f} s"),
        Row("The worker's resident memory", f"{resident_bytes / 2**30:.2f} GiB"),
    ]


def interim_rows(checkpoint: Path, precision: str, recordings: list[Recording]) -> list[Row]:
    """In process, since a server can't be told to forget. The ways take turns."""
    pace = TOKENS / SECONDS
    options = {"precision": precision, "tokens_per_second": pace}
    engine = Qwen3AsrEngine(
        context(checkpoint, cache_folder() / "derived", threads=THREADS, **options)
    )
    words = random.Random(0).choices(WORDS, k=1000)
    seconds: Counter[str] = Counter()
    positions: Counter[str] = Counter()
    for recording in recordings:
        audio, live = as_floats(recording.pcm), Listener(engine, language="en")
        for heard in range(0, INTERIMS * INTERIM_SAMPLES, INTERIM_SAMPLES):
            settled = " ".join(words[: max(int(pace * heard / RATE_HZ) - UNSETTLED_TOKENS, 0)])
            for way, listener, prefix in (
                ("reusing", live, settled),
                ("re-feeding", Listener(engine, language="en"), settled),
                ("from scratch", Listener(engine, language="en"), ""),
            ):
                started_at = time.perf_counter()
                listener.hear(audio[: heard + INTERIM_SAMPLES], settled_text=prefix)
                seconds[way] += (time.perf_counter() - started_at) / len(recordings)
                positions[way] += listener.trace.take().counts["positions_read"]
    ours, refed, scratch = seconds["reusing"], seconds["re-feeding"], seconds["from scratch"]
    return [
        Row(
            "Engine time for 20 s with interims every 2 s, against all the audio each time with "
            f"settled text as a prefix (mean of {len(recordings)} recordings)",
            f"{ours:.1f} s ({ours / refed:.0%})",
            f"{refed:.1f} s",
            "at most half",
            ours / refed <= 0.5,
        ),
        Row(
            "Prompt positions read in all", str(positions["reusing"]), str(positions["re-feeding"])
        ),
        Row(
            "The same time, against transcribing from scratch each time",
            f"{ours:.1f} s ({ours / scratch:.0%})",
            f"{scratch:.1f} s",
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manifest", nargs="?", type=Path, default=DEFAULT_MANIFEST)
    parser.add_argument("--checkpoint", type=Path, default=Path(".cache/qwen3-asr-random"))
    parser.add_argument("--precision", choices=["int8", "fp32"], default="int8")
    arguments = parser.parse_args()
    recordings = [each for each in read_manifest(arguments.manifest, "long") if each.seconds > 21]
    if not recordings:
        raise SystemExit(f"{arguments.manifest} has no `long` recording of over 21 s")
    checkpoint = arguments.checkpoint.absolute()
    if not checkpoint.exists():
        write_checkpoint(Path(f"{checkpoint}.partial"), tiny=False).rename(checkpoint)

    title = f"Qwen3-ASR in {arguments.precision} on {checkpoint.name}"
    clip = recordings[0].pcm[: SECONDS * BYTES_PER_SECOND]
    report(title, clip_rows(checkpoint, arguments.precision, clip), peer="qwen-asr in float32")
    report(title, interim_rows(checkpoint, arguments.precision, recordings), peer="Re-feeding")


if __name__ == "__main__":
    main()
