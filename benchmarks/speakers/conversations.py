"""Recordings in which it is known who speaks when, and the score of a set of labels."""

import itertools
import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from faster_whisper import decode_audio

from antiphon.v1.recognition_pb2 import Word
from benchmarks.recordings import RATE_HZ

HALVES = {"tuning": ("speech", 0), "held-out": ("second/speech", 1)}
"""Each half's folder of read speech, and its first call and meeting. It has every second one."""

LONGEST_TURN_S = 8
FRAME = RATE_HZ // 10


class Turn(NamedTuple):
    speaker: str
    start_ms: float
    end_ms: float


@dataclass(frozen=True)
class Conversation:
    audio: np.ndarray
    turns: list[Turn]

    @property
    def count(self) -> int:
        return len({turn.speaker for turn in self.turns})

    def speaker_of(self, word: Word) -> str:
        """Whoever's turn overlaps it most, or else is nearest."""
        return max(
            self.turns, key=lambda t: min(t.end_ms, word.end_ms) - max(t.start_ms, word.start_ms)
        ).speaker

    def wrong(self, words: Sequence[Word]) -> int:
        """The words that go to the wrong speaker, with labels paired one to one at their best."""
        pairs = Counter((self.speaker_of(word), word.speaker) for word in words)
        people, labels = {person for person, _ in pairs}, {label for _, label in pairs}
        best = {frozenset(): 0}
        for label, (taken, right) in ((a, b) for a in labels for b in list(best.items())):
            for person in people - taken:
                more = taken | {person}
                best[more] = max(best.get(more, 0), right + pairs[person, label])
        return len(words) - max(best.values())


def _entries(folder: Path, *kinds: str) -> list[dict]:
    if not (manifest := folder / "manifest.jsonl").is_file():
        raise SystemExit(f"there is no {manifest}; name the corpus as the first argument")
    return [e for e in map(json.loads, manifest.read_text().splitlines()) if e["kind"] in kinds]


def recorded(corpus: Path, kind: str, half: str) -> list[Conversation]:
    """Real calls or meetings, mixed to mono."""
    folder = corpus / "conversation"
    return [
        Conversation(
            decode_audio(str(folder / entry["file"]), RATE_HZ),
            [Turn(turn["speaker"], turn["start_ms"], turn["end_ms"]) for turn in entry["turns"]],
        )
        for entry in _entries(folder, kind)[HALVES[half][1] :: 2]
    ]


def readers(corpus: Path, half: str, kind: str = "read") -> dict[str, list[np.ndarray]]:
    """The clips of each reader."""
    folder, clips = corpus / HALVES[half][0], defaultdict(list)
    for entry in _entries(folder, kind):
        clips[entry["speaker"]].append(decode_audio(str(folder / entry["file"]), RATE_HZ))
    return clips


def made_up(clips: dict[str, list[np.ndarray]], count: int, seed: int) -> Conversation:
    """Readers take turns in a random order. Most gaps are too short to end an utterance."""
    chance = random.Random(seed)
    enough = sorted(name for name in clips if sum(map(len, clips[name])) > 10 * RATE_HZ)
    turns = [
        (name, turn)
        for name in chance.sample(enough, count)
        for clip in clips[name]
        for turn in _turns(clip)
    ]
    chance.shuffle(turns)
    return joined((name, np.pad(turn, (0, chance.randrange(RATE_HZ // 2)))) for name, turn in turns)


def joined(turns: Iterable[tuple[str, np.ndarray]]) -> Conversation:
    names, clips = zip(*turns, strict=True)
    edges = itertools.pairwise(np.cumsum([0, *map(len, clips)]) * 1000 / RATE_HZ)
    return Conversation(
        np.concatenate(clips), [Turn(name, *edge) for name, edge in zip(names, edges, strict=True)]
    )


def _turns(clip: np.ndarray) -> list[np.ndarray]:
    """A long clip is cut where its middle is quietest, which may be inside a sentence."""
    if len(clip) <= LONGEST_TURN_S * RATE_HZ:
        return [clip]
    power = (clip[: len(clip) // FRAME * FRAME].reshape(-1, FRAME) ** 2).mean(axis=1)
    margin = len(power) // 4
    cut = (margin + power[margin:-margin].argmin()) * FRAME + FRAME // 2
    return _turns(clip[:cut]) + _turns(clip[cut:])
