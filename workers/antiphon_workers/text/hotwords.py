"""Telling hotwords that were spoken from hotwords that the model copied out of its prompt."""

import itertools
from collections.abc import Sequence
from difflib import SequenceMatcher

MIN_LIKENESS = 0.5
"""A name misheard ("anti-fawn") still shares half its letters with the right spelling."""


def looks_copied(text: str, hotwords: Sequence[str]) -> bool:
    """Whether the text is nothing but hotwords, or has two of them in the list's order."""
    rest = letters = _letters(text)
    listed = [word for word in map(_letters, hotwords) if word]
    for word in sorted(listed, key=len, reverse=True):
        rest = rest.replace(word, "")
    only_listed = bool(letters) and (not rest or letters in "".join(listed))
    return only_listed or any(a + b in letters for a, b in itertools.pairwise(listed))


def sounds_like(text: str, unprompted: str) -> bool:
    """Whether the model heard much the same without being shown the hotwords."""
    matcher = SequenceMatcher(None, _letters(text), _letters(unprompted), autojunk=False)
    return matcher.ratio() >= MIN_LIKENESS


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))
