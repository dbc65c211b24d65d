"""Nothing grows: an hour on one stream, many cancelled streams, and ten times the usual input.

python -m benchmarks.soak [--minutes N] [--streams N]

Costs are CPU time, of the coordinator and its workers together. The speech is Piper's.
"""

import argparse
import asyncio
import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil

from antiphon_client import (
    AudioFormat,
    Priority,
    SynthesisConfig,
    Transcript,
)
from benchmarks.recordings import Recording, word_errors
from benchmarks.report import Row, report
from tests.support.cancelling import cancel_streams
from tests.support.harness import serve
from tests.support.scripted import model, pcm_config, scripted_server
from tests.support.texts import PARAGRAPH

BYTES_PER_MINUTE = 60 * 32_000
FLAT = 1.2
"""What counts as no growth, given a shared machine's drift and the allocator's own."""


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    resident_mib: float
    descriptors: int


def usage(server) -> Usage:
    coordinator = psutil.Process(server.process.pid)
    tree = [coordinator, *coordinator.children(recursive=True)]
    return Usage(
        sum(sum(process.cpu_times()[:2]) for process in tree),
        sum(process.memory_info().rss for process in tree) / 2**20,
        sum(process.num_fds() for process in tree),
    )


def flat(measure: str, early: float, late: float, unit: str = "") -> Row:
    return Row(measure, f"{late:.4g}{unit}", f"{early:.4g}{unit}", "flat", late <= FLAT * early)


def filled(paragraph: bytes, minutes: float) -> Recording:
    """As many whole paragraphs as fit, after silence."""
    size = int(minutes * BYTES_PER_MINUTE)
    times = size // len(paragraph)
    return Recording((paragraph * times).rjust(size, b"\0"), " ".join([PARAGRAPH] * times))


def without_pauses(audio: bytes) -> bytes:
    frames = np.frombuffer(audio[: len(audio) // 640 * 640], "<i2").reshape(-1, 320)
    return frames[frames.std(axis=1) > 300].tobytes()


def long_call(server, paragraph: bytes, minutes: int) -> list[Row]:
    """Pushed as fast as the server takes it. A twelfth of it, in the middle, has no pause."""
    twelfth = filled(paragraph, minutes / 12)
    parts = [twelfth] * 6 + [filled(without_pauses(paragraph), minutes / 12)] + [twelfth] * 5
    part_ms, finals, marks = minutes * 60_000 / 12, [], [(0.0, usage(server))]
    config = pcm_config(language="en", priority=Priority.PRIORITY_BATCH)
    for event in server.client.stream_recognize([part.pcm for part in parts], config):
        if isinstance(event, Transcript):
            finals.append(event)
            if event.end_ms >= len(marks) * part_ms - 2000:
                marks.append((event.end_ms, usage(server)))
    costs = [
        (b.cpu_s - a.cpu_s) / (end - start) * 1e6
        for (start, a), (end, b) in itertools.pairwise(marks)
    ]
    early, late = marks[2][1], marks[-1][1]

    errors = [
        word_errors([part], [" ".join(f.text for f in finals if f.start_ms // part_ms == number)])
        for number, part in enumerate(parts)
    ]
    short_ms = minutes * 60_000 - finals[-1].end_ms
    name = f"{minutes} minutes on one stream"
    return [
        flat(f"{name}: CPU for each second of audio", costs[1], costs[-1], " ms"),
        Row("The same with no pause, where a second holds more words", f"{costs[6]:.4g} ms"),
        flat("Resident memory", early.resident_mib, late.resident_mib, " MiB"),
        flat("Descriptors", early.descriptors, late.descriptors),
        Row(
            "Word errors of the worst twelfth with pauses; of the one without",
            f"{max(errors[:6] + errors[7:]):.1f}%; {errors[6]:.1f}%",
            f"{errors[1]:.1f}%",
            "under 5% with pauses",
            max(errors[:6] + errors[7:]) < 5,
        ),
        Row(
            "Last final, before the audio's end",
            f"{short_ms:.0f} ms",
            "",
            "under 2 s",
            0 <= short_ms < 2000,
        ),
    ]


def tenfold(server, paragraph: bytes) -> list[Row]:
    def speak(times: int) -> None:
        list(server.client.stream_synthesize(" ".join([PARAGRAPH] * times)))

    def hear(times: int) -> None:
        server.client.recognize(paragraph * times, pcm_config(language="en"))

    rows = []
    for name, call in (("text", speak), ("audio", hear)):
        call(2)
        marks = [usage(server)]
        for times in (2, 20):
            call(times)
            marks.append(usage(server))
        start, usual, large = marks
        each_s = usual.cpu_s - start.cpu_s, (large.cpu_s - usual.cpu_s) / 10
        rows.append(flat(f"Ten times the {name}: CPU for each tenth", *each_s, " s"))
        rows.append(
            flat("Resident memory after it", usual.resident_mib, large.resident_mib, " MiB")
        )
    return rows


def cancellations(folder: Path, count: int) -> list[Row]:
    tables = model("voice", options={"decode_ms": 1}), model("ears", "scripted-asr")

    async def in_tenths(server) -> list[Usage]:
        marks = [usage(server)]
        for _ in range(10):
            await cancel_streams(server.address, count // 10)
            marks.append(usage(server))
        return marks

    with scripted_server(folder, *tables) as server:
        marks = asyncio.run(in_tenths(server))
    each_ms = [(b.cpu_s - a.cpu_s) / count * 1e4 for a, b in itertools.pairwise(marks)]
    return [
        flat(f"{count} cancelled streams: CPU for each", each_ms[1], each_ms[-1], " ms"),
        flat("Resident memory", marks[2].resident_mib, marks[-1].resident_mib, " MiB"),
        flat("Descriptors", marks[2].descriptors, marks[-1].descriptors),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--streams", type=int, default=20_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        with serve(None, Path(name)) as server:
            config = SynthesisConfig(seed=0, format=AudioFormat(sample_rate_hz=16_000))
            paragraph = server.client.synthesize(PARAGRAPH, config).audio + bytes(32_000)
            rows = tenfold(server, paragraph) + long_call(server, paragraph, arguments.minutes)
        rows += cancellations(Path(name), arguments.streams)
    report("Soak: the end of each run beside its start", rows, peer="Early, or at the usual size")


if __name__ == "__main__":
    main()
