"""Making a hypothesis start with the words that were already promised. Pure.

A transducer can't be prompted, so each query is heard afresh, and may word the start otherwise.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from antiphon_workers.runtime.recognition import TimedWord


def starting_with(promised: Sequence[str], heard: Sequence[TimedWord]) -> list[TimedWord]:
    """The promised words, at the times of those that stand for them, and then the rest."""
    same = 0
    while same < min(len(promised), len(heard)) and promised[same] == heard[same].text:
        same += 1
    words, promised, heard = list(heard[:same]), promised[same:], heard[same:]
    if not promised:
        return [*words, *heard]

    letters = [_letters(word.text) for word in heard]
    edges = np.cumsum([0, *map(len, letters)])
    costs = _costs([_letters(word) for word in promised], "".join(letters))
    used = int(costs[-1][edges].argmin())
    ends = np.maximum.accumulate(costs.argmin(axis=1)).clip(max=edges[used])
    ends[-1] = edges[used]
    # Each letter has an even share of its word's time.
    shares = [
        (np.linspace(word.start_seconds, word.end_seconds, len(own) + 1), word.confidence)
        for word, own in zip(heard, letters, strict=True)
    ]
    timed = [(*pair, sure) for times, sure in shares for pair in itertools.pairwise(times)]
    for text, start, end in zip(promised, [0, *ends], ends, strict=False):
        if start < end:
            first, last = timed[start], timed[end - 1]
            words.append(TimedWord(text, float(first[0]), float(last[1]), first[2]))
        else:
            at_s = words[-1].end_seconds if words else 0.0
            words.append(TimedWord(text, at_s, at_s, 0.0))
    return [*words, *heard[used:]]


def _costs(words: Sequence[str], letters: str) -> np.typing.NDArray[np.intp]:
    """The edit distance from the first few words to the first few letters, for every few."""
    codes = np.array([ord(letter) for letter in letters], np.intp)
    row = steps = np.arange(len(letters) + 1)
    rows = []
    for word in words:
        for letter in word:
            kept = np.minimum(row[:-1] + (codes != ord(letter)), row[1:] + 1)
            row = np.minimum.accumulate(np.append(row[0] + 1, kept) - steps) + steps
        rows.append(row)
    return np.array(rows)


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold()))
