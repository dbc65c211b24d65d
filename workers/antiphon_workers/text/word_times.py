"""When each written word is spoken, for an engine that knows how long its phonemes last.

    written ──rules──▶ read ──espeak-ng──▶ phonemes ──the model──▶ samples
    "$4.50"            "four dollars…"     "fˈoːɹ dˈɑːlɚz…"

`origins.py` follows the first arrow back. espeak-ng doesn't say which word a phoneme came from,
and its spaces are no guide: "of the" is "ʌvðə", and "iPhone" is "ˈaɪ fˈoʊn". So each word is
also phonemised alone, and those phonemes are aligned with the sentence's.
"""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from antiphon_workers.runtime.synthesis import SpokenWord
from antiphon_workers.text.origins import Origin, rewrite_traced
from antiphon_workers.text.rewriting import Rule
from antiphon_workers.text.words import written_words

_STRESS = ("ˈ", "ˌ")


@dataclass(frozen=True)
class TimedPhoneme:
    """One of a model's symbols, which may be a space or a mark, in samples of its segment."""

    symbol: str
    start_sample: int
    end_sample: int


def spoken_words(
    text: str,
    rules: Iterable[Rule],
    phonemes: Sequence[TimedPhoneme],
    phonemize: Callable[[str], Iterable[str]],
) -> tuple[SpokenWord, ...]:
    """The words of a segment's `text`, which was rewritten by `rules` and spoken as `phonemes`.

    `rules` are all that were run, from the cleaner's on. `phonemize` gives the model's symbols for
    one word of the rewritten text. Written words that are read as one are joined, and one that has
    no sound, such as a bullet, joins its neighbour.
    """
    expected = ""
    origins: list[Origin] = []
    for word, origin in rewrite_traced(text, rules).words():
        if sounds := _sounds(s for s in phonemize(word) if s not in _STRESS).strip():
            expected += f"{sounds} "
            origins += [origin] * (len(sounds) + 1)
    places = _places(_sounds(each.symbol for each in phonemes), expected)

    words: list[tuple[Origin, int, int]] = []
    for phoneme, place in zip(phonemes, places, strict=True):
        if place is None:
            continue
        (first, last), start = origins[place], phoneme.start_sample
        while words and words[-1][0].last >= first:
            earlier, start, _ = words.pop()
            first, last = min(first, earlier.first), max(last, earlier.last)
        words.append((Origin(first, last), start, phoneme.end_sample))
    if not words:
        return (SpokenWord(text, 0, phonemes[-1].end_sample if phonemes else 0),)
    written = written_words(text)
    cuts = [0, *(origin.first for origin, _, _ in words[1:]), len(written)]
    return tuple(
        SpokenWord("".join(written[cuts[index] : cuts[index + 1]]), start, end)
        for index, (_, start, end) in enumerate(words)
    )


def _sounds(symbols: Iterable[str]) -> str:
    """One character for each symbol, which is a space for any punctuation."""
    return "".join(" " if unicodedata.category(s[0])[0] in "PZ" else s[0] for s in symbols)


def _places(spoken: str, expected: str) -> list[int | None]:
    """For each spoken symbol that is no space, the index of an expected one of the same word."""
    pairs = _aligned(spoken, expected)
    places: list[int | None] = []
    place = 0 if expected else None
    for is_space, group in groupby(range(len(spoken)), lambda index: spoken[index] == " "):
        run = list(group)
        if is_space:
            places += [None] * len(run)
            continue
        place = next((pairs[index] for index in run if index in pairs), place)
        for index in run:
            place = pairs.get(index, place)
            places.append(place)
    return places


def _aligned(spoken: str, expected: str) -> dict[int, int]:
    """The indexes that stand for each other in a shortest edit of one string into the other."""
    rows, columns = (np.array([*map(ord, each)], np.int32)[:, None] for each in (spoken, expected))
    # A space never stands for a sound: that costs more than dropping one and adding the other.
    swaps = (rows != columns.T) + np.int8(2) * ((rows == ord(" ")) != (ord(" ") == columns.T))
    ramp = np.arange(len(expected) + 1, dtype=np.int32)
    costs = np.tile(ramp, (len(spoken) + 1, 1))
    for row, above in enumerate(costs[:-1]):
        best = above + 1
        best[1:] = np.minimum(best[1:], above[:-1] + swaps[row])
        costs[row + 1] = np.minimum.accumulate(best - ramp) + ramp

    pairs, row, column = {}, len(spoken), len(expected)
    while row and column:
        if costs[row, column] == costs[row - 1, column - 1] + swaps[row - 1, column - 1]:
            row, column = row - 1, column - 1
            pairs[row] = column
        elif costs[row, column] == costs[row - 1, column] + 1:
            row -= 1
        else:
            column -= 1
    return pairs
