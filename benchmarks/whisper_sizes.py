"""Word errors of each size of Whisper, beside faster-whisper on the same weights.

python -m benchmarks.whisper_sizes [MANIFEST] [--source HUB_ID]... [--keep FILE]

Each side runs in this process on one thread, and its cost is CPU time, so a busy machine changes
little. The clips go shortest first. With --keep, a run that was stopped carries on where it was.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from faster_whisper import WhisperModel

from antiphon.v1.common_pb2 import PRIORITY_BATCH
from antiphon_workers.engines.whisper.engine import WhisperEngine
from antiphon_workers.recognition.task import RecognitionTask
from benchmarks.recordings import DEFAULT_MANIFEST, Recording, read_manifest, word_errors
from benchmarks.report import Row, report
from tests.support import whisper_peer
from tests.support.harness import model_context
from tests.support.scoring import as_floats
from tests.workers.recognition.calls import Call

SOURCES = [f"openai/whisper-{size}" for size in ("tiny", "base", "small", "large-v3-turbo")]
SHORT_SECONDS = 4

Transcribe = Callable[[np.ndarray], str]


def ours(source: str, **options: str) -> Transcribe:
    """As a worker serves `Recognize`: voice activity, endpointing and the engine."""
    context = model_context("whisper", source=source, threads=1, **options)
    engine = WhisperEngine(context)
    call = partial(Call, RecognitionTask(engine, context), engine)
    return lambda audio: call(language="en", priority=PRIORITY_BATCH).say(audio, 60).finish().text


def peer(source: str) -> Transcribe:
    with tempfile.TemporaryDirectory() as folder:
        whisper_peer.write_ctranslate2(whisper_peer.download(source), Path(folder), "int8")
        model = WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=1)
    greedy = partial(
        model.transcribe, language="en", beam_size=1, temperature=0, without_timestamps=True
    )
    return lambda audio: "".join(segment.text for segment in greedy(audio)[0])


def takes(
    name: str, load: Callable[[], Transcribe], clips: list[Recording], keep: Path
) -> list[tuple[str, float]]:
    """Each clip's text and CPU seconds, from the file `keep` if it has them."""
    lines = map(json.loads, keep.read_text().splitlines() if keep.exists() else [])
    kept = {line["said"]: line for line in lines if line["name"] == name}
    transcribe = None
    for clip in clips:
        if clip.text not in kept:
            transcribe = transcribe or load()
            started_s = time.process_time()
            line = {"name": name, "said": clip.text, "heard": transcribe(as_floats(clip.pcm))}
            kept[clip.text] = line | {"cpu_s": time.process_time() - started_s}
            with keep.open("a") as file:
                print(json.dumps(kept[clip.text]), file=file)
    return [(kept[clip.text]["heard"], kept[clip.text]["cpu_s"]) for clip in clips]


def rows(source: str, clips: list[Recording], *sides: list[tuple[str, float]]) -> list[Row]:
    table = []
    short = sum(clip.seconds < SHORT_SECONDS for clip in clips)
    for count, which in {len(clips): "clips", short: f"under {SHORT_SECONDS} s"}.items():
        if count:
            errors = [word_errors(clips[:count], [t for t, _ in side[:count]]) for side in sides]
            measure = f"{source}: word errors, {count} {which}"
            table.append(Row(measure, *(f"{percent:.1f}%" for percent in errors)))
    seconds = sum(clip.seconds for clip in clips)
    speeds = (f"{seconds / sum(cpu_s for _, cpu_s in side):.2f}" for side in sides)
    return [*table, Row(f"{source}: audio seconds a CPU second", *speeds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, nargs="?", default=DEFAULT_MANIFEST)
    parser.add_argument("--source", action="append", help="a pinned model; by default, each")
    parser.add_argument("--window", default="auto", help="the engine's option of that name")
    parser.add_argument("--limit", type=int, help="use only this many of the shortest clips")
    parser.add_argument("--keep", type=Path, help="save each transcript here, and reuse it")
    arguments = parser.parse_args()
    clips = sorted(read_manifest(arguments.manifest, "read"), key=lambda clip: clip.seconds)
    clips, window, table = clips[: arguments.limit], arguments.window, []
    with tempfile.TemporaryDirectory() as folder:
        keep = arguments.keep or Path(folder) / "takes.jsonl"
        for source in arguments.source or SOURCES:
            table += rows(
                source,
                clips,
                takes(f"{source} {window}", partial(ours, source, window=window), clips, keep),
                takes(f"{source} peer", partial(peer, source), clips, keep),
            )
    report(f"Whisper with window = {window}", table, "faster-whisper (int8, greedy)")


if __name__ == "__main__":
    main()
