"""Hearing an utterance again in pieces, when the model ran away or passed over speech. Pure.

A model that writes text from a whole utterance loses its place in repeats, and drops a voice that
is much quieter than the one beside it. Given less at a time, it does neither.
"""

import itertools
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import TypeAlias

import numpy as np

from antiphon_workers.recognition import evidence
from antiphon_workers.recognition.endpointing import WINDOW
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis, Query
from antiphon_workers.text.words import is_unspaced, split_words

MAX_DEPTH = 4
"""Halving 28 s this often leaves a phrase. It also bounds the work, at 31 queries."""

MIN_PIECE_WINDOWS = 24
"""About 0.8 s: a word and its margins."""

MAX_COUNTED_REPEATS = 5
"""A model that writes one word more often in a row is no longer counting, even if it stops."""

NOTICED_SAMPLES = SAMPLE_RATE_HZ * 3 // 2
"""Shorter sounds that have no words on a second hearing are mostly an "um" or a laugh."""

_NEAR_WINDOWS = 32
"""Skipped speech may reach a second further than it seems to, under the word beside it."""

_QUIET_WINDOWS = 3
"""A gap between words is longer than the closure of a stop inside one."""


@dataclass(frozen=True)
class Outcome:
    hypothesis: Hypothesis
    ran_away: bool = False
    skipped: tuple[int, int] | None = None
    """The samples of speech that still has no words."""

    def notices(self, start: int, end: int) -> Iterator[str]:
        """What the caller should know, given the utterance's samples on the call's clock."""
        if self.ran_away:
            yield (
                f"The model did not stop by itself {_between(start, end)}. Words there may be "
                "missing, or repeated too few or too many times."
            )
        if self.skipped and self.skipped[1] - self.skipped[0] >= NOTICED_SAMPLES:
            since, until = (start + edge for edge in self.skipped)
            yield f"There seems to be speech {_between(since, until)} that the model passed over."


Hearing: TypeAlias = Generator[Query, Hypothesis, Outcome]
"""Yields each query that it needs, and is sent the answer. All but the first are of other audio."""


def hear(query: Query, activity: bytes, depth: int = 0) -> Hearing:
    whole = yield query
    if not query.final:
        return Outcome(whole)
    skipped = evidence.skipped(activity, whole.words) if whole.words or whole.wordless else None
    outcome = Outcome(whole, whole.cut_short, skipped)
    windows = len(query.audio) // WINDOW
    uncounted = _longest_run(whole.text) > MAX_COUNTED_REPEATS
    doubted = whole.cut_short or skipped or uncounted
    if not doubted or depth == MAX_DEPTH or windows < 2 * MIN_PIECE_WINDOWS:
        return outcome

    cut = _cut(query.audio, None if whole.cut_short else skipped)
    halves = []
    for start, end in (0, cut), (cut, None):
        audio = query.audio[start * WINDOW : end and end * WINDOW]
        own = activity[start:end]
        # The detector tires of repeats too, but the model has already heard words in these.
        repeats = (whole.cut_short or uncounted) and evidence.skipped(own, ()) is not None
        piece = Query(audio=audio, surely_speech=repeats or evidence.surely_speech(own), final=True)
        halves.append((yield from hear(piece, own, depth + 1)))
    first, second = (half.hypothesis for half in halves)
    joined = _joined(first, second, cut * WINDOW / SAMPLE_RATE_HZ)
    if query.settled_text:
        joined = _after_settled(query.settled_text, whole, joined)
    recounted = uncounted and first.text and second.text
    if not recounted and len(split_words(joined.text)) <= len(split_words(whole.text)):
        return outcome
    return Outcome(
        joined,
        whole.cut_short or any(half.ran_away for half in halves),
        evidence.skipped(activity, joined.words) if joined.words else None,
    )


def _between(start: int, end: int) -> str:
    return f"from {start / SAMPLE_RATE_HZ:.1f} s to {end / SAMPLE_RATE_HZ:.1f} s"


def _longest_run(text: str) -> int:
    runs = itertools.groupby(filter(None, _bare(split_words(text))))
    return max((len(list(run)) for _, run in runs), default=0)


def _cut(audio: Samples, skipped: tuple[int, int] | None) -> int:
    """A quiet window just outside what was skipped, on its inner side, or else near the middle."""
    windows = len(audio) // WINDOW
    ideal, low, high = windows // 2, windows // 4, windows * 3 // 4
    if skipped:
        start, end = (edge // WINDOW for edge in skipped)
        if abs(start - ideal) <= abs(end - ideal):
            ideal, low, high = start, start - _NEAR_WINDOWS, start
        else:
            ideal, low, high = end, end, end + _NEAR_WINDOWS
    places = np.arange(low, high + 1).clip(MIN_PIECE_WINDOWS, windows - MIN_PIECE_WINDOWS)
    loudness = np.abs(audio[: windows * WINDOW]).reshape(windows, WINDOW).mean(axis=1)
    smooth = np.convolve(loudness, np.ones(_QUIET_WINDOWS), "same")[places]
    # Of gaps that are about as quiet, the nearest wins.
    smooth += np.median(smooth) / 4 + 1e-6
    return int(places[np.argmin(smooth * (1 + 2 * abs(places - ideal) / len(places)))])


def _joined(first: Hypothesis, second: Hypothesis, second_from_s: float) -> Hypothesis:
    later = (
        replace(
            word,
            start_seconds=word.start_seconds + second_from_s,
            end_seconds=word.end_seconds + second_from_s,
        )
        for word in second.words
    )
    language = max(first, second, key=lambda half: len(half.text)).language
    text, in_doubt = _spaced(first.text, second.text), second.ending_in_doubt
    return Hypothesis(text, language, (*first.words, *later), ending_in_doubt=in_doubt)


def _after_settled(settled: str, whole: Hypothesis, pieces: Hypothesis) -> Hypothesis:
    """The settled text, then what the pieces have beyond the words that stand for it."""
    promised, heard = split_words(settled), split_words(pieces.text)
    matcher = SequenceMatcher(None, _bare(promised), _bare(heard), autojunk=False)
    # One word may match by chance, far from its place.
    blocks = [block for block in matcher.get_matching_blocks() if block.size > 1]
    used = len(promised) + (blocks[-1].b - blocks[-1].a if blocks else 0)
    later = pieces.words[_words_within(pieces, heard[:used]) :]
    limit_s = later[0].start_seconds if later else np.inf
    earlier = (
        replace(
            word,
            start_seconds=min(word.start_seconds, limit_s),
            end_seconds=min(word.end_seconds, limit_s),
        )
        for word in whole.words[: _words_within(whole, promised)]
    )
    text = _spaced(settled, "".join(heard[used:]).lstrip())
    return Hypothesis(text, whole.language, (*earlier, *later))


def _words_within(hypothesis: Hypothesis, start: list[str]) -> int:
    """How many of its timed words the start of its text holds. An engine has its own words."""
    ends = np.cumsum([len("".join(word.text.split())) for word in hypothesis.words])
    return int((ends <= sum(len(word.strip()) for word in start)).sum())


def _bare(words: list[str]) -> list[str]:
    return ["".join(filter(str.isalnum, word.casefold())) for word in words]


def _spaced(first: str, second: str) -> str:
    return (
        first + second if not (first and second) or is_unspaced(second[0]) else f"{first} {second}"
    )
