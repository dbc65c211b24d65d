"""From the tokens that the search wrote to timed words. Pure."""

import itertools
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from antiphon_workers.runtime.recognition import TimedWord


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
