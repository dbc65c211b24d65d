"""Qwen3-TTS through gRPC, beside the makers' package and a port to C on the same cores.

python -m benchmarks.qwen3_tts [--c-port BINARY] [--rounds N] [--checkpoint FOLDER]
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import psutil

from antiphon_client import Client, Profile, Sampling, SynthesisAudio, SynthesisConfig
from antiphon_workers.models.qwen3_tts.checkpoint import Checkpoint
from benchmarks.qwen3_tts import floor, peers
from benchmarks.qwen3_tts.workload import (
    BYTES_PER_SECOND,
    FRAMES,
    TEXT,
    THREADS,
    Figures,
    add_checkpoint_option,
)
from benchmarks.report import Row, report, settle
from tests.support.harness import serve

STREAMS = 8
MOST_RESIDENT_GIB = 1.74


@dataclass
class Runs:
    alone: list[Figures] = field(default_factory=list)
    profiles: list[Profile] = field(default_factory=list)
    together: list[Figures] = field(default_factory=list)
    c_port: list[Figures] = field(default_factory=list)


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
    return arrivals[0][0], sum(size for _, size in arrivals) / BYTES_PER_SECOND


def speak_together(client: Client, streams: int) -> Figures:
    """The real-time factor is of all their audio, and the memory includes the coordinator's."""
    started_at = time.perf_counter()
    with ThreadPoolExecutor(streams) as pool:
        waits, lengths = zip(*pool.map(speak, [client] * streams, range(streams)), strict=True)
    seconds, status = time.perf_counter() - started_at, client.get_status()
    resident = status.workers[0].rss_bytes + psutil.Process(status.pid).memory_info().rss
    return Figures(seconds / sum(lengths), min(waits), resident)


def measure(checkpoint: Path, c_port: Path | None, rounds: int) -> Runs:
    """They take turns, since a machine's speed drifts."""
    configuration = f"""
        [models.qwen]
        engine = "qwen3-tts"
        source = "{checkpoint}"
        threads = {THREADS}
        capacity = {STREAMS}
    """
    runs = Runs()
    with tempfile.TemporaryDirectory() as folder, serve(configuration, Path(folder)) as server:
        client = server.client
        first_frame = SynthesisConfig(voice="ryan", language="en", sampling=Sampling(max_steps=1))
        client.synthesize("Hello.", first_frame)  # A voice's first call reads its prompt's start.
        for _ in range(rounds):
            if c_port:
                runs.c_port.append(peers.measure_c_port(c_port, checkpoint))
            runs.alone.append(speak_together(client, 1))
            runs.profiles.append(client.get_request(client.list_requests()[0].request_id).profile)
            runs.together.append(speak_together(client, STREAMS))
    return runs


def peer_rows(ours: Figures, peer: Figures, faster: float, sooner: float) -> list[Row]:
    speed = peer.real_time_factor / ours.real_time_factor
    lead = peer.first_audio_s / ours.first_audio_s
    return [
        Row(
            "Real-time factor, one stream",
            f"{ours.real_time_factor:.2f} ({speed:.2f} times the speed)",
            f"{peer.real_time_factor:.2f}",
            f"at least {faster} times",
            speed >= faster,
        ),
        Row(
            "First audio, 3 s of speech",
            f"{ours.first_audio_s * 1000:.0f} ms ({lead:.1f} times sooner)",
            f"{peer.first_audio_s * 1000:.0f} ms",
            f"at least {sooner} times sooner",
            lead >= sooner,
        ),
        Row(
            "Resident memory (ours after the batches, with its coordinator)",
            f"{ours.resident_bytes / 2**30:.2f} GiB",
            f"{peer.resident_bytes / 2**30:.2f} GiB",
            f"at most {MOST_RESIDENT_GIB} GiB",
            ours.resident_bytes / 2**30 <= MOST_RESIDENT_GIB,
        ),
    ]


def frame_rows(profiles: list[Profile], least: floor.Floor, frame_ms: float) -> list[Row]:
    def spent_ms(name: str) -> float:
        timings = ({each.name: each.total_ms for each in (*p.stages, *p.timers)} for p in profiles)
        return median(each[name] for each in timings) / FRAMES

    parts = {
        "Talker": (spent_ms("talker"), least.talker_s),
        "Code predictor": (spent_ms("code_predictor"), least.predictor_s),
        "Vocoder": (spent_ms("synth"), least.vocoder_s),
        "A share of the prompt": (spent_ms("prefill"), 0),
    }
    parts["The first code's pick, Python and gRPC"] = (
        frame_ms - sum(ms for ms, _ in parts.values()),
        0,
    )
    return [
        Row(f"{name}, ms a frame", f"{ms:.1f}", f"{floor_s * 1000:.1f}" if floor_s else "")
        for name, (ms, floor_s) in parts.items()
    ]


def floor_rows(checkpoint: Checkpoint, runs: Runs) -> list[Row]:
    settle()
    machine, ours = floor.measure_machine(THREADS), Figures.median(runs.alone).real_time_factor
    least = floor.frame_floor(machine, checkpoint)
    frame_s = checkpoint.frame_samples / checkpoint.sample_rate_hz
    distance = ours * frame_s / sum(least)
    gain = ours / Figures.median(runs.together).real_time_factor
    bandwidth = machine.bytes_per_second / 1e9
    return [
        Row(
            f"Audio seconds a second, {STREAMS} streams together",
            f"{gain / ours:.2f} ({gain:.2f} times one stream's)",
            target="at least 2.5 times",
            met=gain >= 2.5,
        ),
        *frame_rows(runs.profiles, least, ours * frame_s * 1000),
        Row(
            f"Real-time factor at {bandwidth:.0f} GB/s and "
            f"{machine.flop_per_second / 1e9:.0f} GFLOP/s",
            f"{ours:.2f} ({distance:.2f} times the floor)",
            f"{sum(least) / frame_s:.2f}",
            "toward 1.25 times",
            distance <= 1.25,
        ),
        Row(
            "Computed: one stream is real time, if both scale it, with",
            f"{bandwidth * ours:.0f} GB/s and {THREADS * ours:.1f} such cores",
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--c-port", type=Path, help="gabriele-mastrapasqua/qwen3-tts's binary")
    parser.add_argument("--rounds", type=int, default=3)
    add_checkpoint_option(parser)
    arguments = parser.parse_args()
    checkpoint, title = arguments.checkpoint, f"Qwen3-TTS in int8 on {arguments.checkpoint.name}"

    runs = measure(checkpoint, arguments.c_port and arguments.c_port.absolute(), arguments.rounds)
    report(title, floor_rows(Checkpoint(checkpoint), runs), peer="Floor")
    resident_bytes = Figures.median(runs.together).resident_bytes
    ours = replace(Figures.median(runs.alone), resident_bytes=resident_bytes)
    if runs.c_port:
        report(title, peer_rows(ours, Figures.median(runs.c_port), 1.7, 6), peer="C port in int8")
    package = peers.measure_package(checkpoint)
    report(title, peer_rows(ours, package, 5, 15), peer="qwen-tts in float32")


if __name__ == "__main__":
    main()
