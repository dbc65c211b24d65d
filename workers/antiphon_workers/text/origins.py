"""Runs rules over a text, and keeps track of which written word each new character came from."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

import regex

from antiphon_workers.text.rewriting import Match, Replacement, Rule
from antiphon_workers.text.words import written_words

_TOKEN = regex.compile(r"[\p{L}\p{M}]+|\d+|.", regex.DOTALL)
_WORD = regex.compile(r"\S+")
_SHORTEST_ABBREVIATION = 3
"""Words that agree in this many letters are taken for one, as "Mar" and "March" are."""


class Origin(NamedTuple):
    """The indexes of the first and the last written word that some text stands for."""

    first: int
    last: int


@dataclass(frozen=True)
class Traced:
    text: str
    origins: list[Origin | None]
    """One for each character. White space has none."""

    def __getitem__(self, part: slice) -> "Traced":
        return Traced(self.text[part], self.origins[part])

    @property
    def origin(self) -> Origin | None:
        known = [origin for origin in self.origins if origin]
        return Origin(min(o.first for o in known), max(o.last for o in known)) if known else None

    def words(self) -> Iterator[tuple[str, Origin]]:
        """Each run of characters that has one origin and no space."""
        for origin, run in groupby(zip(self.text, self.origins, strict=True), lambda c: c[1]):
            if origin:
                yield "".join(character for character, _ in run), origin


def rewrite_traced(text: str, rules: Iterable[Rule]) -> Traced:
    """What `rewrite` gives, with origins among `written_words(text)`."""
    origins = [
        origin
        for index, word in enumerate(written_words(text))
        for origin in _all_from(word, Origin(index, index))
    ]
    traced = Traced(text, origins)
    for pattern, replacement in rules:
        if matches := list(pattern.finditer(traced.text)):
            traced = _substituted(traced, matches, replacement)
    return traced


def _substituted(old: Traced, matches: list[Match], replacement: Replacement) -> Traced:
    text, origins, done = "", [], 0
    for found in matches:
        new = found.expand(replacement) if isinstance(replacement, str) else replacement(found)
        text += old.text[done : found.start()] + new
        origins += old.origins[done : found.start()] + _inherited(old, *found.span(), new)
        done = found.end()
    return Traced(text + old.text[done:], origins + old.origins[done:])


def _inherited(whole: Traced, start: int, end: int, new: str) -> list[Origin | None]:
    """The origins of `new`, which replaces a stretch of `whole`. What it keeps stays in place."""
    old = whole[start:end]
    if new == old.text:
        return old.origins
    origin = old.origin or _beside(whole, start)
    if origin.first == origin.last or not old.origin:
        return _all_from(new, origin)
    before, after = _TOKEN.findall(old.text), _TOKEN.findall(new)
    origins: list[Origin | None] = []
    for old_count, new_count in _blocks(before, after):
        length, said = len("".join(before[:old_count])), "".join(after[:new_count])
        del before[:old_count], after[:new_count]
        part, old = old[:length], old[length:]
        if part.text == said:
            origins += part.origins
        elif part.origin:
            origins += _shared_out(part, said)
        else:  # an added word, like the "dollars" of "$5 million", goes with the one before it
            earlier = next(filter(None, reversed(origins)), Origin(origin.first, origin.first))
            origins += _all_from(said, earlier)
    return origins


def _blocks(before: list[str], after: list[str]) -> Iterator[tuple[int, int]]:
    """Pair off two lists of tokens: each kept token by itself, and the runs between those."""

    def keys(tokens: list[str], space: str) -> list[str]:
        return [
            space if t.isspace() else t[:_SHORTEST_ABBREVIATION].casefold() if t.isalpha() else t
            for t in tokens
        ]

    # Spaces get keys that differ, since a space says nothing about which words belong together.
    matcher = SequenceMatcher(None, keys(before, " "), keys(after, ""), autojunk=False)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind == "equal":
            yield from [(1, 1)] * (old_end - old_start)
        else:
            yield old_end - old_start, new_end - new_start


def _shared_out(old: Traced, new: str) -> list[Origin | None]:
    """Give each of the old words its share of the new ones, if that can be told."""
    written, said = list(old.words()), list(_WORD.finditer(new))
    assert old.origin
    if len(written) == len(said):
        cuts = [word.start() for word in said[1:]]
    elif len(written) == 2:  # an amount and its unit, as "25 kg" is "twenty five kilograms"
        initial = written[1][0][0].casefold()
        cuts = [word.start() for word in said[1:] if word[0][0].casefold() == initial][-1:]
    else:
        cuts = []
    if not cuts:
        return _all_from(new, old.origin)
    shares = zip([0, *cuts], [*cuts, len(new)], written, strict=True)
    return [each for start, end, word in shares for each in _all_from(new[start:end], word[1])]


def _beside(whole: Traced, position: int) -> Origin:
    """Text that replaces nothing goes with the word that it touches, or else the one before."""
    near = [*whole.origins[position : position + 1], *reversed(whole.origins[:position])]
    return next(filter(None, near), Origin(0, 0))


def _all_from(text: str, origin: Origin) -> list[Origin | None]:
    return [None if character.isspace() else origin for character in text]
