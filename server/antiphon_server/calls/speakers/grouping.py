"""Groups voiceprints into voices, by joining the two most alike again and again. Pure."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from antiphon.worker.v1.worker_pb2 import Phrase

_BLOCK = 256
"""Grouping is quadratic, so a long file is condensed a block at a time."""

_COHERENCE = 1.04
"""The phrases of one voice seldom agree better than this, unless they repeat the same words."""


@dataclass(frozen=True)
class Voice:
    """Some speech of one person. Two add up to one."""

    total: NDArray[np.float32]
    """The sum of its voiceprints, each weighted by its length and scaled for its noise."""
    seconds: float
    channel: int = 0
    noise: float = 0.0
    """The part of the square of `total` that is expected to come from that noise."""
    narrow_seconds: float = 0.0
    labels: Counter[int] = field(default_factory=Counter)
    """The milliseconds of it that the caller was sent under each label."""

    @classmethod
    def of(cls, phrase: Phrase, channel: int = 0) -> Self:
        voiceprint, seconds = np.frombuffer(phrase.voiceprint, "<f4"), phrase.seconds
        # Measured: the product of two voiceprints of this length, if they are one person's.
        agreement = 0.84 * seconds / (seconds + 0.2)
        total = voiceprint * np.float32(seconds / agreement**0.5)
        return cls(
            total, seconds, channel, seconds**2 * (1 / agreement - 1), seconds * phrase.narrowband
        )

    def __add__(self, other: "Voice") -> "Voice":
        return Voice(
            self.total + other.total,
            self.seconds + other.seconds,
            self.channel,
            self.noise + other.noise,
            self.narrow_seconds + other.narrow_seconds,
            self.labels + other.labels,
        )

    @property
    def narrowband(self) -> bool:
        """Most of it has only a telephone's frequencies."""
        return self.narrow_seconds > self.seconds / 2

    @cached_property
    def _square(self) -> float:
        return float(self.total @ self.total)

    @property
    def centre(self) -> NDArray[np.float32]:
        """Scaled so that it would have unit length without the noise."""
        square = min(self._square - self.noise, _COHERENCE * self.seconds**2)
        return np.asarray(self.total / max(square, 1e-9) ** 0.5, np.float32)

    @property
    def fresh_seconds(self) -> float:
        """Words that are said again have the same noise again, and prove no more than they did."""
        excess = self._square - _COHERENCE * self.seconds**2
        return self.seconds * self.noise / max(excess, self.noise)

    def likeness(self, other: "Voice") -> float:
        """About 1 for one person, however little either holds, and mostly under 0.85 for two."""
        return float(self.centre @ other.centre)


def joined(voices: Iterable[Voice]) -> Voice:
    return reduce(operator.add, voices)


@dataclass(frozen=True)
class Rule:
    """When two voices are two people's."""

    likeness: float
    """They are less alike than this,"""
    evidence: float
    """and the shortfall, times the seconds that back it, is at least this,"""
    evidence_among_many: float = -np.inf
    """and this too, if there would be more than two people."""


_CONDENSING = Rule(likeness=1.1, evidence=-np.inf)
"""Nearly every pair falls short of this, so scraps are joined before any two large voices."""


def condensed(voices: Sequence[Voice], most: int) -> list[Voice]:
    """Fewer voices that `group` much as these do."""
    while len(voices) > _BLOCK:
        blocks = (voices[start : start + _BLOCK] for start in range(0, len(voices), _BLOCK))
        voices = [voice for block in blocks for voice in group(block, _CONDENSING, _BLOCK // 4)]
    return group(voices, _CONDENSING, most) if len(voices) > most else list(voices)


def group(given: Sequence[Voice], rule: Rule, most: int) -> list[Voice]:
    """Two channels' voices are never joined, even if that leaves more than `most`."""
    voices = list(given)
    centres = np.array([voice.centre for voice in voices])
    seconds = np.array([voice.fresh_seconds for voice in voices])
    channels = np.array([voice.channel for voice in voices])
    left = np.ones(len(voices), bool)

    def costs_of(index: int) -> NDArray[np.float64]:
        """The most alike are joined first, and then those with the least to tell them apart."""
        shortfall = rule.likeness - centres @ centres[index]
        backing = seconds * seconds[index] / (seconds + seconds[index])
        allowed = left & (channels == channels[index])
        allowed[index] = False
        return np.where(allowed, np.where(shortfall > 0, shortfall * backing, shortfall), np.inf)

    costs = np.array([costs_of(index) for index in range(len(voices))])
    for count in range(len(voices), 1, -1):
        kept, gone = divmod(int(costs.argmin()), len(voices))
        needed = max(rule.evidence, rule.evidence_among_many) if count > 2 else rule.evidence
        if costs[kept, gone] >= (needed if count <= most else np.inf):
            break
        voices[kept] += voices[gone]
        centres[kept], seconds[kept], left[gone] = (
            voices[kept].centre,
            voices[kept].fresh_seconds,
            False,
        )
        costs[gone] = costs[:, gone] = np.inf
        costs[kept] = costs[:, kept] = costs_of(kept)
    return [voice for voice, is_left in zip(voices, left, strict=True) if is_left]
