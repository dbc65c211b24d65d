"""Text that remembers where each of its characters came from, so that words can be given times."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import regex

from antiphon_workers.text.rewriting import Match, Rule

Source = TypeVar("Source")

_TOKEN = regex.compile(r"\w+|.", regex.DOTALL)
_NEARBY = 3
"""A mark is the old one only within this many characters, since marks repeat so often."""


class Origin(NamedTuple):
    """The indexes of the first and the last written word that some text stands for."""

    first: int
    last: int


@dataclass(frozen=True)
class Traced(Generic[Source]):
    text: str
    sources: list[Source]
    """One for each character."""

    def rewritten(self, rules: Iterable[Rule]) -> "Traced[Source]":
        """What `rewrite` gives. Sources stay in their order."""
        text, sources = self.text, self.sources
        for pattern, replacement in rules if text else ():
            pieces: list[str] = []
            kept: list[Source] = []
            done = 0
            for found in pattern.finditer(text):
                new = (
                    found.expand(replacement)
                    if isinstance(replacement, str)
                    else replacement(found)
                )
                pieces += text[done : found.start()], new
                kept += sources[done : found.start()]
                kept += (sources[min(at, len(text) - 1)] for at in _places(found, new))
                done = found.end()
            if pieces:
                text, sources = "".join(pieces) + text[done:], kept + sources[done:]
        return Traced(text, sources)


def positions(text: str) -> Traced[int]:
    return Traced(text, list(range(len(text))))


def _places(found: Match, new: str) -> list[int]:
    """What the replacement keeps stays in its place. The rest goes with what is before it."""
    places: list[int] = []
    done, last = found.start(), found.start()
    for token in _TOKEN.findall(new):
        reach = found.end() if token[0].isalnum() else min(done + _NEARBY, found.end())
        if (at := found.string.find(token, done, reach)) < 0:
            places += [last] * len(token)
        else:
            done = at + len(token)
            places += range(at, done)
            last = done - 1
    return places
