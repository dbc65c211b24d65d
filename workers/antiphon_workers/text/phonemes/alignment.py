"""Which of a passage's phonemes belong to which word.

espeak-ng doesn't say, and its spaces are no guide: "of the" is "ʌvðə", and "iPhone" is
"ˈaɪ fˈoʊn". So the phonemes of each word alone are aligned with the passage's. The cost is
quadratic, so a passage must be of bounded length.
"""

import unicodedata
from collections.abc import Sequence
from itertools import groupby

import numpy as np

_WITHOUT_STRESS = str.maketrans("", "", "ˈˌ")


def is_sound(symbol: str) -> bool:
    """Whether it is part of a word, and not a space or a mark."""
    return unicodedata.category(symbol)[0] not in "PZC"


def word_starts(passage: str, alone: Sequence[str]) -> list[int]:
    """Where each word starts in `passage`. One that has no sound there starts with the next."""
    words = [_blanked(each.translate(_WITHOUT_STRESS)).strip() for each in alone]
    owners = [index for index, word in enumerate(words) if word for _ in f"{word} "]
    expected = "".join(f"{word} " for word in words if word)
    starts = [0]
    if len(words) > 1:
        for at, place in _places(_blanked(passage), expected):
            starts += [at] * (owners[place] + 1 - len(starts))
    return starts + [len(passage)] * (len(words) - len(starts))


def _blanked(symbols: str) -> str:
    return "".join(symbol if is_sound(symbol) else " " for symbol in symbols)


def _places(spoken: str, expected: str) -> list[tuple[int, int]]:
    """Indexes of spoken sounds, each with that of an expected sound of the same word."""
    pairs = _aligned(spoken, expected)
    places = []
    for is_space, group in groupby(range(len(spoken)), lambda at: spoken[at] == " "):
        if not is_space:
            run = list(group)
            paired = [at for at in run if at in pairs]
            # What was added to a run's start, and a stress mark, go with the sound after them.
            places += [(run[0], pairs[at]) for at in paired[:1]]
            places += [(at - (spoken[at - 1] in "ˈˌ"), pairs[at]) for at in paired[1:]]
    return places


def _aligned(spoken: str, expected: str) -> dict[int, int]:
    """The indexes that stand for each other in a shortest edit of one string into the other."""
    kept = [at for at, symbol in enumerate(spoken) if symbol not in "ˈˌ"]
    rows = np.array([ord(spoken[at]) for at in kept], np.int32)[:, None]
    columns = np.array([*map(ord, expected)], np.int32)
    # A space never stands for a sound: that costs more than dropping one and adding the other.
    swaps = (rows != columns) + np.int16(2) * ((rows == ord(" ")) != (columns == ord(" ")))
    # Costs are counted from that of dropping and adding everything, so that only a swap moves them.
    swaps -= 2
    costs = np.zeros((len(rows) + 1, len(columns) + 1), np.int16)
    for above, below, swap in zip(costs, costs[1:], swaps, strict=False):
        np.minimum.accumulate(np.minimum(above[1:], above[:-1] + swap), out=below[1:])

    pairs, row, column = {}, len(rows), len(columns)
    while row and column:
        if costs[row, column] == costs[row - 1, column - 1] + swaps[row - 1, column - 1]:
            row, column = row - 1, column - 1
            pairs[kept[row]] = column
        elif costs[row, column] == costs[row - 1, column]:
            row -= 1
        else:
            column -= 1
    return pairs
