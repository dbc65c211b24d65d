"""How soon a turn ends, and how often a pause in mid-sentence cuts one in two.

python -m benchmarks.turns [MANIFEST] [--engine NAME]... [--half tuning|held-out]

Each clip is heard whole, and again with a pause put in after a word near its middle. The worker's
code runs in this process, and is given one window of audio at a time. The clips at even places in
the manifest are for tuning, and those at odd places are held out.
"""

import argparse
import pkgutil
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from antiphon.v1.recognition_pb2 import TURN_DETECTION_SEMANTIC, Word
from antiphon_server.supervision.manifests import find_engine
from antiphon_workers.recognition.detection.endpointing import TAIL, WINDOW
from antiphon_workers.recognition.task import RecognitionTask
from antiphon_workers.runtime.recognition import Hypothesis
from benchmarks.recordings import DEFAULT_MANIFEST, RATE_HZ, read_manifest
from benchmarks.report import Row, report
from tests.support.harness import model_context
from tests.support.scoring import as_floats
from tests.workers.recognition.calls import Call, listen, silence
from tests.workers.recognition.tones import ToneEngine, make_task

PAUSE_S = 1.2
FRAME = RATE_HZ // 100
HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2)}


@dataclass(frozen=True)
class Clip:
    whole: np.ndarray
    paused: np.ndarray

    @classmethod
    def of(cls, audio: np.ndarray, words: list[Word]) -> "Clip":
        """The pause goes in the quietest 10 ms near the end of a word that has no mark after it."""
        inner = [n for n, word in enumerate(words[:-1]) if word.text[-1].isalnum()]
        index = min(inner, key=lambda n: abs(n + 1 - len(words) / 2))
        near = round((words[index].end_ms + words[index + 1].start_ms) / 20)
        frames = np.arange(max(near - 6, 0), near + 7)
        cut = frames[decibels(audio)[frames].argmin()] * FRAME + FRAME // 2
        return cls(audio, np.concatenate([audio[:cut], silence(PAUSE_S), audio[cut:]]))

    @property
    def speech_ends_ms(self) -> int:
        """The last sound within 30 dB of the loudest, and 10 dB above the background."""
        levels = decibels(self.whole)
        least = max(levels.max() - 30, np.percentile(levels, 5) + 10)
        return 10 * (np.flatnonzero(levels >= least)[-1] + 1)


def decibels(audio: np.ndarray) -> np.ndarray:
    frames = audio[: len(audio) // FRAME * FRAME].reshape(-1, FRAME)
    return 10 * np.log10((frames**2).mean(axis=1) + 1e-10)


class Turn(NamedTuple):
    sent_ms: float
    """How much audio had been sent when its final came."""
    speech_ends_ms: float
    """As the voice activity detector has it, which is what `endpoint_silence_ms` counts from."""


def turns(call: Call, audio: np.ndarray) -> list[Turn]:
    audio, ends = np.concatenate([audio, silence(3)]), []
    for start in range(0, len(audio), WINDOW):
        call.send(listen(audio[start : start + WINDOW]))
        call.work()
        sent_ms, tail_ms = (1000 * samples / RATE_HZ for samples in (start + WINDOW, TAIL))
        ends += [Turn(sent_ms, final.end_ms - tail_ms) for final in call.finals if final.text]
        call.events.clear()
    call.job.release()
    return ends


def rows(title: str, task: RecognitionTask, engine, clips: list[Clip], **config) -> list[Row]:
    whole = [turns(Call(task, engine, **config), clip.whole) for clip in clips]
    paused = [turns(Call(task, engine, **config), clip.paused) for clip in clips]
    kept, whole_kept = (sum(len(ends) == 1 for ends in side) for side in (paused, whole))
    last = [ends[-1] for ends in whole]
    waits = [turn.sent_ms - turn.speech_ends_ms for turn in last]
    quiet = [turn.sent_ms - clip.speech_ends_ms for turn, clip in zip(last, clips, strict=True)]
    wait, judged = statistics.median(waits), "turn_detection" in config
    return [
        Row(
            f"{title}: paused clips that stay one turn",
            f"{kept} of {len(clips)}",
            "",
            *(("75%", kept >= 0.75 * len(clips)) if judged else ()),
        ),
        Row(f"{title}: whole clips that stay one turn", f"{whole_kept} of {len(clips)}"),
        Row(
            f"{title}: median silence before a whole clip's turn ends",
            f"{wait:.0f} ms",
            "",
            *(("400 ms", wait <= 400) if judged else ()),
        ),
        Row(f"{title}: the same, from the last loud sound", f"{statistics.median(quiet):.0f} ms"),
        Row(f"{title}: whole clips that end in 400 ms", str(sum(ms <= 400 for ms in waits))),
    ]


def clips_of(manifest: Path, half: str, task: RecognitionTask, engine) -> list[Clip]:
    clips = []
    for recording in read_manifest(manifest, "read")[HALVES[half]]:
        audio = as_floats(recording.pcm)
        call = Call(task, engine, language="en", word_times=True).say(audio, 60).finish()
        clips.append(Clip.of(audio, [word for final in call.finals for word in final.words]))
    return clips


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manifest", type=Path, nargs="?", default=DEFAULT_MANIFEST)
    parser.add_argument("--engine", action="append", help="the first also places the pauses")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    arguments, table, clips = parser.parse_args(), [], []
    for name in arguments.engine or ["parakeet", "whisper"]:
        context = model_context(name)
        engine = pkgutil.resolve_name(find_engine(name).manifest.engine_class)(context)
        task = RecognitionTask(engine, context)
        clips = clips or clips_of(arguments.manifest, arguments.half, task, engine)
        config = {"language": "en", "turn_detection": TURN_DETECTION_SEMANTIC}
        table += rows(f"Semantic, with {name}", task, engine, clips, **config)
    engine = ToneEngine()  # A fixed silence doesn't depend on the words.
    engine.answer = lambda query: Hypothesis("words", "en")
    for ms in 400, 800, 1500:
        table += rows(f"{ms} ms", make_task(engine), engine, clips, endpoint_silence_ms=ms)
    report(f"Turns, on the {arguments.half} half", table)


if __name__ == "__main__":
    main()
