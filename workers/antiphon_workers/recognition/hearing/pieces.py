"""Hearing an utterance again in pieces, when the model ran away or passed over speech. Pure.

A model that writes text from a whole utterance loses its place in repeats, and drops a voice that
is much quieter than the one beside it. Given less at a time, it does neither.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from antiphon_workers.recognition.detection.endpointing import WINDOW
from antiphon_workers.recognition.hearing import aligner, digits, evidence
from antiphon_workers.recognition.hearing.asking import Hearing, Sound, Terms
from antiphon_workers.recognition.hearing.outcome import Doubt, Outcome
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis
from antiphon_workers.text.words import split_words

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

Alone: TypeAlias = Callable[[Terms, Sound], Hearing[Hypothesis]]


def in_pieces(terms: Terms, sound: Sound, whole: Hypothesis, alone: Alone) -> Hearing[Outcome]:
    """`whole` as it is, unless it is doubted and the pieces do better."""
    heard = yield from _mended(terms, sound, whole, alone, 0)
    doubts = [(Doubt.RAN_AWAY, 0, len(sound.audio))] if heard.cut_short else []
    skipped = evidence.skipped(sound.activity, heard.words) if heard.words else None
    if skipped and skipped[1] - skipped[0] >= NOTICED_SAMPLES:
        doubts.append((Doubt.PASSED_OVER, *skipped))
    return Outcome(heard, tuple(doubts))


def piece_of(sound: Sound, start: int, end: int | None) -> Sound:
    """Between two windows."""
    activity = sound.activity[start:end]
    audio = sound.audio[start * WINDOW : end and end * WINDOW]
    return Sound(audio, activity, evidence.surely_speech(activity))


def joined(first: Hypothesis, second: Hypothesis, second_from: int) -> Hypothesis:
    """`second_from` is the window at which the second's audio starts."""
    later = aligner.moved(second, second_from * WINDOW / SAMPLE_RATE_HZ)
    return Hypothesis(
        aligner.spaced(first.text, second.text),
        max(first, second, key=lambda half: len(half.text)).language,
        (*first.words, *later.words),
        first.cut_short or second.cut_short,
        ending_in_doubt=second.ending_in_doubt,
    )


def _mended(
    terms: Terms, sound: Sound, whole: Hypothesis, alone: Alone, depth: int
) -> Hearing[Hypothesis]:
    wordless = whole.wordless or (sound.sure and not whole.text)
    skipped = evidence.skipped(sound.activity, whole.words) if whole.words or wordless else None
    uncounted = (
        _longest_run(whole.text, terms.request.language or whole.language) > MAX_COUNTED_REPEATS
    )
    doubted = whole.cut_short or skipped or uncounted
    if not doubted or depth == MAX_DEPTH or len(sound.audio) < 2 * MIN_PIECE_WINDOWS * WINDOW:
        return whole

    terms = replace(terms, request=replace(terms.request, likely_language=whole.language))
    cut = _cut(sound.audio, None if whole.cut_short else skipped)
    halves = []
    for piece in piece_of(sound, 0, cut), piece_of(sound, cut, None):
        # The detector tires of repeats too, but the model has already heard words in these.
        if (whole.cut_short or uncounted) and evidence.skipped(piece.activity, ()):
            piece = replace(piece, sure=True)
        terms.trace.count("pieces_heard_again")
        heard = yield from alone(terms, piece)
        halves.append((yield from _mended(terms, piece, heard, alone, depth + 1)))
    first, second = halves
    both = aligner.starting_with(sound.settled, joined(first, second, cut))
    recounted = uncounted and first.text and second.text
    if not recounted and len(split_words(both.text)) <= len(split_words(whole.text)):
        return whole
    return replace(both, cut_short=whole.cut_short or both.cut_short)


def _longest_run(text: str, language: str) -> int:
    """Of a word that only the model can count."""
    runs = itertools.groupby(filter(None, map(aligner.letters, split_words(text))))
    return max(
        (len(list(run)) for word, run in runs if not digits.can_count(word, language)), default=0
    )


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
