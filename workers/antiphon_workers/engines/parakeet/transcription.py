"""From one utterance's queries to hypotheses: what is heard, and what is believed."""

import itertools
import statistics
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from antiphon_workers.engines.parakeet.checkpoint import Shape
from antiphon_workers.engines.parakeet.hotwords import Hotwords
from antiphon_workers.engines.parakeet.model import Encoding
from antiphon_workers.engines.parakeet.pieces import from_first_sound, timed_words
from antiphon_workers.engines.parakeet.search import Search
from antiphon_workers.engines.parakeet.settled import starting_with
from antiphon_workers.engines.parakeet.vocabulary import Vocabulary
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis, Query, TimedWord
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.hotwords import sounds_like

Result = TypeVar("Result")
Work: TypeAlias = Generator[Encoding | Search, None, Result]
"""Yields what the engine must run, and goes on once that is finished."""

TRIM_FROM_SECONDS = 12.0
KEPT_SECONDS = 6.0
"""An interim that has grown to the first length makes later ones start about the second from its
end, so that they cost no more however long the utterance goes on."""

SHORT_SECONDS = 2.0
"""A word or two with their margins, which are too few to show a voice or a language."""

PRECEDING_SECONDS = 4.0

CERTAIN_PROBABILITY = 0.9
"""Words with this mean confidence need no second hearing."""

LIKELY_PROBABILITY = 0.5
"""Less confident words are not believed unless the detector was sure of speech."""

SPARSE_SECONDS = 2.0
"""With more audio than this for each word, the model may have taken speech for noise."""

FOREIGN_FRAMES = 4
"""A model that wants another script this often has more than one short word in mind."""

MARGIN_SAMPLES = SAMPLE_RATE_HZ // 4

SILENT_LEVEL = 2**-14
"""Digital silence, with room for dither."""


class Transcription:
    def __init__(
        self,
        shape: Shape,
        vocabulary: Vocabulary,
        language: str,
        hotwords: Hotwords | None,
        trace: Trace,
    ) -> None:
        self._shape, self._vocabulary, self._hotwords = shape, vocabulary, hotwords
        self._allowed = vocabulary.written_in(language) if language else None
        self._trace = trace
        self._passed = (0, 0)
        """The samples and the settled words that interims no longer hear."""
        self._foreign = False
        """Whether a hearing for this query found speech that the language's script can't spell."""

    def answer(self, query: Query) -> Work[Hypothesis]:
        promised, self._foreign = query.settled_text.split(), False
        start, passed = (0, 0) if query.final or not promised else self._passed
        words, stuck = yield from self._hear(query.audio[start:], self._hotwords)
        if not promised:
            words = yield from self._checked(query, words)
        words = starting_with(promised[passed:], words)
        text = " ".join([*promised[:passed], *(word.text for word in words)])
        if query.final:
            if self._foreign:
                self._trace.notice(
                    "Some speech seems to be in another script than that of `language`, so its "
                    "words may be garbled or missing. Leave `language` empty to get them."
                )
            wordless = query.surely_speech and not text
            cut_short = stuck and bool(text)
            in_doubt = _confidence(words[-1:]) < CERTAIN_PROBABILITY
            return Hypothesis(text, "", tuple(words), cut_short, wordless, ending_in_doubt=in_doubt)
        seconds = (len(query.audio) - start) / SAMPLE_RATE_HZ
        if cut := _cut(words[: len(promised) - passed], seconds):
            self._passed = start + cut[0], passed + cut[1]
        return Hypothesis(text, "")

    def _checked(self, query: Query, words: list[TimedWord]) -> Work[list[TimedWord]]:
        """Doubtful words, mended or dropped."""
        short = query.final and len(query.audio) <= SHORT_SECONDS * SAMPLE_RATE_HZ
        if short and len(query.preceding) and _confidence(words) < CERTAIN_PROBABILITY:
            later = yield from self._after_preceding(query)
            # Context may mend words. Any more than were heard without it came from the context.
            if len(later) <= max(len(words), 1):
                words = max(words, later, key=_confidence)
        # Hotwords can make words of a noise, so then only a hearing without them is evidence.
        certain = not self._hotwords and _confidence(words) >= CERTAIN_PROBABILITY
        believed = query.surely_speech or certain
        sparse = len(words) * SPARSE_SECONDS < len(query.audio) / SAMPLE_RATE_HZ
        if not query.final or (believed and not sparse):
            return words if believed else []
        again = yield from self._with_other_margins(
            query.audio, self._hotwords if believed else None
        )
        least = LIKELY_PROBABILITY if query.surely_speech else CERTAIN_PROBABILITY
        if sparse and len(again) > len(words) and _confidence(again) >= least:
            return again
        confirmed = sounds_like(_text(words), _text(again))
        return words if believed or (confirmed and _confidence(words) >= LIKELY_PROBABILITY) else []

    def _with_other_margins(
        self, audio: Samples, hotwords: Hotwords | None
    ) -> Work[list[TimedWord]]:
        """Without the digital silence at its ends or, if it has none, with some.

        That moves every band's mean. It is enough to bring out speech that the model took for
        noise, and to lose the "Yeah." that it made of a noise.
        """
        self._trace.count("heard_with_other_margins")
        sounding = np.flatnonzero(np.abs(audio) > SILENT_LEVEL)
        start, end = (int(sounding[0]), int(sounding[-1]) + 1) if len(sounding) else (0, 0)
        if len(audio) - (end - start) >= MARGIN_SAMPLES // 4:
            words, _ = yield from self._hear(audio[start:end], hotwords)
        else:
            start = -MARGIN_SAMPLES
            words, _ = yield from self._hear(np.pad(audio, MARGIN_SAMPLES), hotwords)
        return _moved(words, start)

    def _after_preceding(self, query: Query) -> Work[list[TimedWord]]:
        """Hear both together, and keep the words that fall in the utterance."""
        self._trace.count("heard_with_context")
        both = np.concatenate([query.preceding, query.audio])
        words, _ = yield from self._hear(both, self._hotwords)
        lead_s = len(query.preceding) / SAMPLE_RATE_HZ
        later = [word for word in words if word.start_seconds + word.end_seconds >= 2 * lead_s]
        return _moved(later, -len(query.preceding))

    def _hear(
        self, audio: Samples, hotwords: Hotwords | None
    ) -> Work[tuple[list[TimedWord], bool]]:
        """The words, and whether the search got stuck."""
        shape = self._shape
        if not (frames := shape.frames(len(audio))):
            return [], False
        yield (encoding := Encoding(audio, frames, shape.layers + 1))
        search = Search(encoding.x, shape, self._vocabulary, hotwords, self._allowed)
        yield search
        pieces, stuck = search.result()
        self._trace.count("tokens", len(pieces))
        self._foreign |= len(search.overruled) >= FOREIGN_FRAMES
        words = from_first_sound(timed_words(pieces, shape.frame_samples / SAMPLE_RATE_HZ), audio)
        return words if any(map(str.isalnum, _text(words))) else [], stuck


def _moved(words: Sequence[TimedWord], samples: int) -> list[TimedWord]:
    by_s = samples / SAMPLE_RATE_HZ
    return [
        replace(
            word,
            start_seconds=max(word.start_seconds + by_s, 0.0),
            end_seconds=max(word.end_seconds + by_s, 0.0),
        )
        for word in words
    ]


def _text(words: Sequence[TimedWord]) -> str:
    return " ".join(word.text for word in words)


def _confidence(words: Sequence[TimedWord]) -> float:
    return statistics.fmean(word.confidence or 0.0 for word in words) if words else 0.0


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
