"""From the tokens that the search wrote to timed words. Pure."""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, TimedWord

_QUIET = 0.03
"""30 dB below a word's peak, which is about where its faintest consonants lie."""


class Piece(NamedTuple):
    text: str
    start: float
    end: float
    """Both in frames."""
    probability: float


def respelt(
    pieces: Sequence[Piece], respellings: Sequence[tuple[int, int, str]]
) -> Sequence[Piece]:
    """With each run of pieces replaced by the given words, which share its time by their length."""
    result = list(pieces)
    for start, end, spelling in reversed(respellings):
        run, words = pieces[start:end], spelling.split()
        edges = [0, *itertools.accumulate(map(len, words))]
        times = [run[0].start + (run[-1].end - run[0].start) * n / edges[-1] for n in edges]
        texts = [" " * run[0].text.startswith(" ") + words[0], *(" " + word for word in words[1:])]
        probability = statistics.fmean(piece.probability for piece in run)
        if end < len(result) and _is_needless(result[end].text, spelling):
            del result[end]
        result[start:end] = map(Piece, texts, times, times[1:], itertools.repeat(probability))
    return result


def _is_needless(mark: str, spelling: str) -> bool:
    """Whether a hotword such as "Acme Inc." or "Yahoo!" has already supplied the model's mark."""
    return mark == spelling[-1] or (mark == "." and spelling.endswith(("!", "?")))


def timed_words(pieces: Sequence[Piece], frame_seconds: float) -> list[TimedWord]:
    """Punctuation joins its word, but has no part in the word's times or confidence."""
    groups: list[list[Piece]] = []
    for piece in pieces:
        if piece.text.startswith(" ") or not groups:
            groups.append([])
        groups[-1].append(piece)
    words: list[TimedWord] = []
    for group in groups:
        spoken = [piece for piece in group if any(map(str.isalnum, piece.text))] or group
        if text := "".join(piece.text for piece in group).strip():
            start_s = max(spoken[0].start * frame_seconds, words[-1].end_seconds if words else 0.0)
            end_s = max(spoken[-1].end * frame_seconds, start_s)
            confidence = statistics.fmean(piece.probability for piece in spoken)
            words.append(TimedWord(text, start_s, end_s, confidence))
    return words


def from_first_sound(words: list[TimedWord], audio: Samples) -> list[TimedWord]:
    """The model often writes its first word on the first frame, however long the silence there."""
    if not words:
        return words
    first, *rest = words
    next_s = rest[0].start_seconds if rest else len(audio) / SAMPLE_RATE_HZ
    sizes = np.abs(audio[: round(next_s * SAMPLE_RATE_HZ) + 1])
    sound_s = min(int((sizes >= _QUIET * sizes.max()).argmax()) / SAMPLE_RATE_HZ, next_s)
    late_s = max(sound_s - first.start_seconds, 0.0)
    end_s = first.end_seconds
    if end_s <= sound_s:
        end_s = min(end_s + late_s, next_s)
    return [replace(first, start_seconds=first.start_seconds + late_s, end_seconds=end_s), *rest]
