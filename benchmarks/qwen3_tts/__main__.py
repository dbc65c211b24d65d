"""Qwen3-TTS through gRPC, beside the makers' package in float32 on the same cores.

python -m benchmarks.qwen3_tts [--checkpoint FOLDER]

The folder holds a CustomVoice checkpoint. If it doesn't exist, one of the 0.6B size is written
there with random weights, which take as long to run as trained ones.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

from antiphon_client import Client, Sampling, SynthesisAudio, SynthesisConfig
from antiphon_client.local import LocalServer
from antiphon_server.supervision import environments
from antiphon_server.supervision.manifests import find_engine, package_folder
from antiphon_workers.models.qwen3_tts.checkpoint import Checkpoint
from antiphon_workers.runtime import synthesis
from benchmarks.qwen3_tts import floor
from benchmarks.report import Row, report
from tests.support.checkpoints.qwen3_tts import write_checkpoint
from tests.support.teacher_forcing import drift, load_engine

TEXT = "The quick brown fox jumps over the lazy dog."
FRAMES = 38  # 3 s
STREAMS = 8
ROUNDS = 5
THREADS = len(os.sched_getaffinity(0))
_BYTES_PER_SECOND = 2 * 24_000


@dataclass(frozen=True)
class Figures:
    real_time_factor: float
    first_audio_s: float
    resident_bytes: int


def speak(client: Client, seed: int) -> tuple[float, float]:
    """The wait for the first audio and the audio's length, in seconds."""
    sampling = Sampling(max_steps=FRAMES)
    config = SynthesisConfig(voice="ryan", language="en", seed=seed, sampling=sampling)
    started_at = time.perf_counter()
    with client.stream_synthesize(TEXT, config) as stream:
        arrivals = [
            (time.perf_counter() - started_at, len(event.data))
            for event in stream
            if isinstance(event, SynthesisAudio)
        ]
    return arrivals[0][0], sum(size for _, size in arrivals) / _BYTES_PER_SECOND


def speak_together(client: Client, streams: int) -> tuple[float, float]:
    """The shortest wait for first audio, and the seconds taken for each second of audio."""
    started_at = time.perf_counter()
    with ThreadPoolExecutor(streams) as pool:
        waits, lengths = zip(*pool.map(speak, [client] * streams, range(streams)), strict=True)
    return min(waits), (time.perf_counter() - started_at) / sum(lengths)


def measure_ours(checkpoint: Path) -> tuple[Figures, float]:
    """The figures of one stream, and the real-time factor of many together."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "antiphon.toml")
        config.write_text(
            f'[models.qwen]\nengine = "qwen3-tts"\nsource = "{checkpoint}"\n'
            f"threads = {THREADS}\ncapacity = {STREAMS}\n"
        )
        lock = [Path(sys.executable).with_name("antiphon"), "lock", "--config", config]
        subprocess.run(lock, check=True, stdout=sys.stderr)
        with LocalServer(config) as server, Client(server.address) as client:
            server.wait_ready()
            waits, factors = zip(*(speak_together(client, 1) for _ in range(ROUNDS)), strict=True)
            together = median(speak_together(client, STREAMS)[1] for _ in range(2))
            status = client.get_status()
            resident = status.workers[0].rss_bytes + psutil.Process(status.pid).memory_info().rss
    return Figures(median(factors), median(waits), resident), together


def measure_peer(checkpoint: Path) -> Figures:
    python = environments.create(find_engine("qwen3-tts-official"))
    command = [python, "-m", "benchmarks.qwen3_tts.peer", checkpoint, TEXT, FRAMES, THREADS]
    env = os.environ | {"PYTHONPATH": str(package_folder("antiphon_workers").parent)}
    output = subprocess.check_output(list(map(str, command)), env=env)
    figures = json.loads(output.splitlines()[-1])
    seconds = figures["seconds"]
    return Figures(seconds / figures["audio_seconds"], seconds, figures["resident_bytes"])


def comparison_rows(ours: Figures, together: float, peer: Figures) -> list[Row]:
    speed = peer.real_time_factor / ours.real_time_factor
    sooner = peer.first_audio_s / ours.first_audio_s
    memory = ours.resident_bytes / peer.resident_bytes
    gain = ours.real_time_factor / together
    return [
        Row(
            "Real-time factor, one stream",
            f"{ours.real_time_factor:.2f} ({speed:.1f} times the speed)",
            f"{peer.real_time_factor:.2f}",
            "at least 5 times",
            speed >= 5,
        ),
        Row(
            "First audio, 3 s of speech",
            f"{ours.first_audio_s * 1000:.0f} ms ({sooner:.0f} times sooner)",
            f"{peer.first_audio_s * 1000:.0f} ms",
            "at least 15 times sooner",
            sooner >= 15,
        ),
        Row(
            "Resident memory (ours after the batches, with its coordinator)",
            f"{ours.resident_bytes / 2**30:.2f} GiB ({memory:.0%})",
            f"{peer.resident_bytes / 2**30:.2f} GiB",
            "at most half",
            memory <= 0.5,
        ),
        Row(
            f"Audio seconds a second, {STREAMS} streams together",
            f"{1 / together:.2f} ({gain:.2f} times one stream's)",
            target="at least 1.4 times",
            met=gain >= 1.4,
        ),
    ]


def floor_rows(checkpoint: Checkpoint, machine: floor.Machine, ours: Figures) -> list[Row]:
    direct = machine.floor(checkpoint, floor.VOCODER_FLOP_PER_SECOND)
    spectral = machine.floor(checkpoint, floor.SPECTRAL_VOCODER_FLOP_PER_SECOND)
    distance = ours.real_time_factor / direct
    return [
        Row(
            "The machine's bandwidth and arithmetic",
            f"{machine.bytes_per_second / 1e9:.0f} GB/s, "
            f"{machine.flop_per_second / 1e9:.0f} GFLOP/s",
        ),
        Row(
            f"Distance from the int8 floor, a real-time factor of {direct:.2f}",
            f"{distance:.2f} times",
            target="toward 1.25 times",
            met=distance <= 1.25,
        ),
        Row(
            f"The same, counting only the spectral vocoder's arithmetic ({spectral:.2f})",
            f"{ours.real_time_factor / spectral:.2f} times",
        ),
    ]


def int8_rows(checkpoint: Path) -> list[Row]:
    cache = environments.cache_folder() / "derived"
    exact, rounded = (load_engine(checkpoint, name, cache, THREADS) for name in ("fp32", "int8"))
    sampling = synthesis.Sampling(max_steps=FRAMES)
    request = synthesis.SegmentRequest(text=TEXT, voice="ryan", language="en", sampling=sampling)
    drifts = zip(
        ("talker", "code predictor"), drift(checkpoint, exact, rounded, request), strict=True
    )
    return [
        Row(
            f"int8 against fp32 under teacher forcing, {part} ({each.choices} choices)",
            f"logit error {each.relative_error:.1%}, top-1 agreement {each.top_1_agreement:.1%}",
        )
        for part, each in drifts
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--checkpoint", type=Path, default=Path(".cache/qwen3-tts-random"))
    checkpoint = parser.parse_args().checkpoint.absolute()
    if not checkpoint.exists():
        write_checkpoint(Path(f"{checkpoint}.partial"), tiny=False, ends=False).rename(checkpoint)

    peer = measure_peer(checkpoint)
    ours, together = measure_ours(checkpoint)
    rows = comparison_rows(ours, together, peer)
    rows += floor_rows(Checkpoint(checkpoint), floor.measure_machine(THREADS), ours)
    rows += int8_rows(checkpoint)
    report(f"Qwen3-TTS in int8 on {checkpoint.name}", rows, peer="qwen-tts in float32")


if __name__ == "__main__":
    main()
