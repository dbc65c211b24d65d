"""Lining a hypothesis up with words that are already known, and cutting it. Pure.

Places in a text are counted in letters and digits. Those are what two hearings agree on, however
they space, punctuate and capitalise them, and in scripts without spaces too.
"""

import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.runtime.recognition import Hypothesis, TimedWord
from antiphon_workers.text.words import is_unspaced, split_words

JOIN_SECONDS = 0.3
"""The silence on each side of a join. A word that starts in it is placed by the text alone."""


def letters(text: str) -> str:
    return "".join(letter.lower()[0] for letter in text if letter.isalnum())


def spaced(*texts: str) -> str:
    joined = ""
    for text in filter(None, texts):
        joined += text if not joined or is_unspaced(text[0]) else f" {text}"
    return joined


def is_timed(heard: Hypothesis) -> bool:
    """Whether its words account for all its text."""
    return letters("".join(word.text for word in heard.words)) == letters(heard.text)


def moved(heard: Hypothesis, seconds: float) -> Hypothesis:
    words = (
        replace(
            word,
            start_seconds=max(word.start_seconds + seconds, 0.0),
            end_seconds=max(word.end_seconds + seconds, 0.0),
        )
        for word in heard.words
    )
    return replace(heard, words=tuple(words))


def cut(heard: Hypothesis, count: int) -> tuple[Hypothesis, Hypothesis]:
    """The first `count` letters with the marks that close them, and the rest."""
    before: list[TimedWord] = []
    after: list[TimedWord] = []
    left = count
    for word in heard.words if is_timed(heard) else ():
        size = len(letters(word.text))
        if 0 < left < size:
            head, tail = _cut_text(word.text, left)
            at_s = word.start_seconds + (word.end_seconds - word.start_seconds) * left / size
            before.append(replace(word, text=head, end_seconds=at_s))
            after.append(replace(word, text=tail, start_seconds=at_s))
        else:
            (before if left > 0 else after).append(word)
        left -= size
    head, tail = _cut_text(heard.text, count)
    return (
        replace(heard, text=head, words=tuple(before)),
        replace(heard, text=tail, words=tuple(after)),
    )


def letters_of(words: Sequence[TimedWord]) -> int:
    return sum(len(letters(word.text)) for word in words)


def end_of(known: str, heard: Hypothesis, at_s: float | None = None) -> int:
    """How many letters of the hypothesis stand for `known`, whose audio may end at `at_s`."""
    timed = at_s is not None and is_timed(heard)
    texts = [word.text for word in heard.words] if timed else split_words(heard.text)
    edges = np.cumsum([0, *(len(letters(text)) for text in texts)])
    costs = _costs([letters(known)], letters(heard.text))[-1][edges].astype(float)
    if timed and at_s is not None:
        late = np.array([word.start_seconds - at_s for word in heard.words])
        # Each word that a cut puts on the wrong side of the join counts against that cut.
        weights = np.where(abs(late) > JOIN_SECONDS, len(known) + len(heard.text), abs(late))
        too_late = np.cumsum([0, *(weights * (late > 0))])
        too_early = np.cumsum([0, *(weights * (late <= 0))[::-1]])[::-1]
        costs += too_late + too_early
    return int(edges[costs.argmin()])


def starting_with(promised: str, heard: Hypothesis) -> Hypothesis:
    """The promised words, at the times of those that stand for them, and then the rest."""
    if heard.text.startswith(promised):
        return heard
    old, new = cut(heard, end_of(promised, heard))
    text = spaced(promised, new.text)
    if not (heard.words and is_timed(heard)):
        return replace(heard, text=text, words=())
    texts = [word.strip() for word in split_words(promised)]
    costs = _costs([letters(word) for word in texts], letters(old.text))
    ends = [*np.maximum.accumulate(costs.argmin(axis=1))[:-1], letters_of(old.words)]
    # Each letter has an even share of its word's time.
    shares = [
        (float(since), float(until), word.confidence)
        for word in old.words
        for since, until in itertools.pairwise(
            np.linspace(word.start_seconds, word.end_seconds, len(letters(word.text)) + 1)
        )
    ]
    words: list[TimedWord] = []
    for word, start, end in zip(texts, [0, *ends], ends, strict=False):
        if start < end:
            words.append(TimedWord(word, shares[start][0], shares[end - 1][1], shares[start][2]))
        else:
            at_s = words[-1].end_seconds if words else 0.0
            words.append(TimedWord(word, at_s, at_s, 0.0))
    return replace(heard, text=text, words=(*words, *new.words))


def _cut_text(text: str, count: int) -> tuple[str, str]:
    places = [place for place, letter in enumerate(text) if letter.isalnum()]
    if count >= len(places):
        return (text if places else ""), ""
    end = start = places[count]
    floor = places[count - 1] + 1 if count else 0
    gap = text[floor:start]
    if not count:
        end = 0
    elif " " in gap:
        end = floor + gap.rindex(" ")
    else:
        while end > floor and unicodedata.category(text[end - 1]) in ("Ps", "Pi"):
            end -= 1
    return text[:end].rstrip(), text[end:].lstrip()


def _costs(words: Sequence[str], heard: str) -> NDArray[np.intp]:
    """The edit distance from the first few words to the first few letters, for every few."""
    codes = np.array([ord(letter) for letter in heard], np.intp)
    row = steps = np.arange(len(heard) + 1)
    rows = []
    for word in words:
        for letter in word:
            kept = np.minimum(row[:-1] + (codes != ord(letter)), row[1:] + 1)
            row = np.minimum.accumulate(np.append(row[0] + 1, kept) - steps) + steps
        rows.append(row)
    return np.array(rows)
