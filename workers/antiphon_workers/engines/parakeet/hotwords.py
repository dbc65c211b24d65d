"""Following a list of hotwords through tokens, letter by letter. Pure.

Matching is by letters and ignores case, so it doesn't matter how the model cuts a word into tokens.
"""

import itertools
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.engines.parakeet.vocabulary import Vocabulary, folded

CREDIT_A_LETTER = 1.5
MAX_CREDIT = 12.0
"""What a hotword is worth, in nats. A short one earns little, as much else sounds like it."""


class Match(NamedTuple):
    """The latest tokens spell the start of a hotword."""

    spelt: str
    start: int
    """The place of the first of them."""

    @property
    def credit(self) -> float:
        return min(CREDIT_A_LETTER * len(self.spelt.rstrip()), MAX_CREDIT)


class Hotwords:
    def __init__(self, vocabulary: Vocabulary, hotwords: Sequence[str]) -> None:
        self._vocabulary = vocabulary
        self.spellings: dict[str, str] = {}
        """How the caller wrote each, by its folded form."""
        self.unusable = 0
        """How many have no letters, or have one that the model can't write."""
        for hotword in filter(str.strip, hotwords):
            letters = folded(unicodedata.normalize("NFKC", hotword)).strip()
            key = "".join(map(self._writable, letters))
            if key and all(letter in vocabulary.by_folded for letter in key):
                self.spellings.setdefault(key, " ".join(hotword.split()))
            else:
                self.unusable += 1
        self._keys = sorted(self.spellings)
        self._next: dict[str, NDArray[np.intp]] = {}
        self._openers = self._tokens(" " + key for key in self._keys)

    def continuations(self, matches: Sequence[Match], may_start: bool) -> NDArray[np.intp]:
        """The tokens that go on with one of these and, if one may start here, start a hotword."""
        matches = [match for match in matches if may_start or match.spelt]
        for spelt, _ in matches:
            if spelt not in self._next:
                rests = [key[len(spelt) :] for key in self._starting_with(spelt)]
                after_break = [" " + rest for rest in rests if spelt.endswith(" ")]
                self._next[spelt] = self._tokens(rests + after_break)
        openers = self._openers if may_start else self._openers[:0]
        return np.concatenate([openers, *(self._next[spelt] for spelt, _ in matches)])

    def whole(self, matches: Sequence[Match]) -> Match | None:
        """The longest that is a hotword, if its word ends here."""
        return next((match for match in matches if match.spelt in self.spellings), None)

    def follow(self, matches: Sequence[Match], token: int, place: int) -> tuple[Match, ...]:
        """The matches that hold once this token is written, longest first."""
        text = self._vocabulary.folded[token]
        if text.startswith(" "):
            ended = [Match(spelt.rstrip() + " ", start) for spelt, start in matches if spelt]
            matches = [*ended, Match("", place)]
        longer = (
            Match(spelt + text.lstrip(), start if spelt else place) for spelt, start in matches
        )
        return tuple(match for match in longer if next(self._starting_with(match.spelt), None))

    def _starting_with(self, start: str) -> Iterator[str]:
        later = (self._keys[n] for n in range(bisect_left(self._keys, start), len(self._keys)))
        return itertools.takewhile(lambda key: key.startswith(start), later)

    def _tokens(self, texts: Iterable[str]) -> NDArray[np.intp]:
        """Those that spell the start of any of these."""
        vocabulary = self._vocabulary
        starts = {text[:end] for text in texts if text for end in range(1, vocabulary.longest + 1)}
        tokens = (token for start in starts for token in vocabulary.by_folded.get(start, ()))
        return np.array(sorted(tokens), np.intp)

    def _writable(self, letter: str) -> str:
        """The letter, without its accents if the model lacks it."""
        known = letter in self._vocabulary.by_folded
        return letter if known else unicodedata.normalize("NFD", letter)[0]
