"""The speakers of one call, and whose each phrase is. Pure.

The thresholds suit the workers' encoder, and were chosen on the tuning half of
`benchmarks.speakers`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from antiphon.worker.v1 import worker_pb2 as worker
from antiphon_server.calls.speakers.grouping import Rule, Voice, condensed, group, joined

_COUNTED = Rule(likeness=0.93, evidence=0.04)
"""Where the count is given, it takes little to believe in one more."""

_LIKENESS = {False: 0.86, True: 0.91}
"""Where it is found, by `Voice.narrowband`: on a telephone, everybody sounds more alike."""

_EVIDENCE = 0.02
_EVIDENCE_RANGE = (0.06, 0.5)
"""The more has been heard, the more odd phrases there are by chance, so the evidence that is
needed grows with the root of the seconds."""

_EVIDENCE_AMONG_MANY = 0.15
"""Whoever asks for labels expects a second speaker, but a third is less likely."""

_IN_VIEW = 256
_REMEMBERED = 40
"""The voices that are grouped at once, and that are kept for the next time."""

_CHANGE_COSTS = {False: 0.05, True: 0.15}
"""Of a change of speaker inside an utterance, in likeness times seconds, by `Phrase.runs_on`."""


@dataclass(frozen=True)
class Phrase:
    voice: Voice
    words: int
    runs_on: bool

    @classmethod
    def read(cls, message: worker.Phrase, channel: int = 0) -> Self:
        return cls(Voice.of(message, channel), message.words, message.runs_on)


class Roster:
    """Groups all that it has heard afresh each time, so that an early mistake doesn't last. It
    remembers that in a fixed number of voices, so a long call gets no slower."""

    def __init__(self, most: int, *, counted: bool) -> None:
        self._most, self._counted = most, counted
        self._remembered: list[Voice] = []
        self._channels: list[int] = []
        """Of each label that has been given."""
        self.speakers: dict[int, Voice] = {}
        """By label, as they were last grouped."""

    def assign(self, utterances: Sequence[Sequence[Phrase]]) -> list[list[int]]:
        """Each phrase's label, decided with all of these in view. Labels count from 0."""
        if not (heard := [phrase.voice for phrases in utterances for phrase in phrases]):
            return []
        voices = self._group([*self._remembered, *heard])
        paths = [_likeliest(phrases, voices) for phrases in utterances]
        chosen = [index for path in paths for index in path]
        labels = self._labels(voices, chosen)
        self.speakers = {label: voices[index] for index, label in labels.items()}

        for voice, index in zip(heard, chosen, strict=True):
            sent = Counter({labels[index]: round(1000 * voice.seconds)})
            self._remembered.append(replace(voice, labels=sent))
        self._remembered = condensed(self._remembered, _REMEMBERED)
        return [[labels[index] for index in path] for path in paths]

    def _group(self, voices: Sequence[Voice]) -> list[Voice]:
        everybody = joined(voices)
        evidence = float(np.clip(_EVIDENCE * everybody.seconds**0.5, *_EVIDENCE_RANGE))
        rule = (
            _COUNTED
            if self._counted
            else Rule(_LIKENESS[everybody.narrowband], evidence, _EVIDENCE_AMONG_MANY)
        )
        return group(condensed(voices, _IN_VIEW), rule, self._most)

    def _labels(self, voices: Sequence[Voice], wanted: Sequence[int]) -> dict[int, int]:
        """A label stays with the voice that has had most of it. A voice with none takes one that
        nobody has kept, or else a new one."""
        claims = [(ms, n, label) for n, v in enumerate(voices) for label, ms in v.labels.items()]
        labels: dict[int, int] = {}
        for _, index, label in sorted(claims, reverse=True):
            if index not in labels and label not in labels.values():
                labels[index] = label
        for index in (index for index in wanted if index not in labels):
            channel = voices[index].channel
            own = [label for label, its in enumerate(self._channels) if its == channel]
            vacant = [label for label in own if label not in labels.values()]
            if vacant or (own and len(self._channels) >= self._most):
                labels[index] = (vacant or own)[0]
            else:
                labels[index] = len(self._channels)
                self._channels.append(channel)
        return labels


def _likeliest(phrases: Sequence[Phrase], voices: Sequence[Voice]) -> list[int]:
    """The best path through one utterance, by Viterbi's method."""
    own = [index for index, v in enumerate(voices) if v.channel == phrases[0].voice.channel]
    centres = np.array([voices[index].centre for index in own])
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    scores, steps = np.zeros(len(own)), []
    for phrase in phrases:
        changed = scores.max() - _CHANGE_COSTS[phrase.runs_on]
        steps.append(np.where(scores >= changed, np.arange(len(own)), scores.argmax()))
        scores = np.maximum(scores, changed) + centres @ phrase.voice.total
    path = [int(scores.argmax())]
    for step in reversed(steps[1:]):
        path.append(int(step[path[-1]]))
    return [own[index] for index in reversed(path)]
