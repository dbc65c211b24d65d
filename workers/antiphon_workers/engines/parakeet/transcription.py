"""From one utterance's queries to hypotheses: what is heard, and what is believed."""

import itertools
import statistics
from collections.abc import Generator, Sequence
from typing import TypeAlias, TypeVar

from antiphon_workers.engines.parakeet.checkpoint import Shape
from antiphon_workers.engines.parakeet.hotwords import Hotwords
from antiphon_workers.engines.parakeet.model import Encoding
from antiphon_workers.engines.parakeet.pieces import timed_words
from antiphon_workers.engines.parakeet.search import Search
from antiphon_workers.engines.parakeet.settled import starting_with
from antiphon_workers.engines.parakeet.vocabulary import Vocabulary
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis, Query, TimedWord

Result = TypeVar("Result")
Work: TypeAlias = Generator[Encoding | Search, None, Result]
"""Yields what the engine must run, and goes on once that is finished."""

TRIM_FROM_SECONDS = 12.0
KEPT_SECONDS = 6.0
"""An interim that has grown to the first length makes later ones start about the second from its
end, so that they cost no more however long the utterance goes on."""

CONVINCING_PROBABILITY = 0.8
"""The mean confidence that words need when the detector doubts that there was speech."""


class Transcription:
    def __init__(
        self, shape: Shape, vocabulary: Vocabulary, language: str, hotwords: Hotwords | None
    ) -> None:
        self._shape, self._vocabulary, self._hotwords = shape, vocabulary, hotwords
        self._allowed = vocabulary.written_in(language) if language else None
        self._passed = (0, 0)
        """The samples and the settled words that interims no longer hear."""

    def answer(self, query: Query) -> Work[Hypothesis]:
        promised = query.settled_text.split()
        start, passed = (0, 0) if query.final or not promised else self._passed
        words, stuck = yield from self._hear(query.audio[start:])
        if not promised and not _believed(words, query.surely_speech):
            words = []
        words = starting_with(promised[passed:], words)
        text = " ".join([*promised[:passed], *(word.text for word in words)])
        if query.final:
            return Hypothesis(text, "", tuple(words), stuck and bool(text))
        seconds = (len(query.audio) - start) / SAMPLE_RATE_HZ
        if cut := _cut(words[: len(promised) - passed], seconds):
            self._passed = start + cut[0], passed + cut[1]
        return Hypothesis(text, "")

    def _hear(self, audio: Samples) -> Work[tuple[list[TimedWord], bool]]:
        shape = self._shape
        if not (frames := shape.frames(len(audio))):
            return [], False
        yield (encoding := Encoding(audio, frames, shape.layers + 1))
        search = Search(encoding.x, shape, self._vocabulary, self._hotwords, self._allowed)
        yield search
        pieces, stuck = search.result()
        return timed_words(pieces, shape.frame_samples / SAMPLE_RATE_HZ), stuck


def _believed(words: Sequence[TimedWord], surely_speech: bool) -> bool:
    if not any(letter.isalnum() for word in words for letter in word.text):
        return False
    confidence = statistics.fmean(word.confidence or 0.0 for word in words)
    return surely_speech or confidence >= CONVINCING_PROBABILITY


def _cut(settled: Sequence[TimedWord], seconds: float) -> tuple[int, int] | None:
    """The sample and the word that later interims start at: the best pause in the settled text."""
    if seconds < TRIM_FROM_SECONDS:
        return None
    pauses = [
        (
            after.start_seconds - before.end_seconds,
            (before.end_seconds + after.start_seconds) / 2,
            n,
        )
        for n, (before, after) in enumerate(itertools.pairwise(settled[:-2]), 1)
        if 2 <= after.start_seconds <= seconds - KEPT_SECONDS
    ]
    if not pauses:
        return None
    _, at_s, word = max(pauses)
    return round(at_s * SAMPLE_RATE_HZ), word
