"""The one pass. Every finder sees the text as it was written, and never another's result."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, TypeAlias

import regex

from antiphon_workers.text.rewriting import Match
from antiphon_workers.text.spans.kinds import Span

Spans: TypeAlias = Span | tuple[Span, ...]
Classifier: TypeAlias = Callable[[Match], Spans | None]
"""It returns None if, on a closer look, the match is not of its kind."""

_DIGIT = regex.compile(r"\d")


class Finder(NamedTuple):
    pattern: regex.Pattern[str]
    classify: Classifier
    needs_digit: bool = False


class Marked(NamedTuple):
    start: int
    end: int
    spans: tuple[Span, ...]


@cache
def compiled(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern)


def finder(pattern: str, kind: Classifier | Spans) -> Finder:
    """`kind` is a function of the match, or what every match is."""
    return Finder(compiled(pattern), kind if callable(kind) else lambda _: kind)


def numeric(pattern: str, kind: Classifier | Spans) -> Finder:
    """A finder that is not even tried on a text with no digit, as most are."""
    return finder(pattern, kind)._replace(needs_digit=True)


def holds(pattern: str, text: str, position: int) -> bool:
    """Whether a pattern, which may look behind, matches at a position."""
    return compiled(pattern).match(text, position) is not None


def scan(text: str, finders: Sequence[Finder], given: Sequence[Marked] = ()) -> Iterator[Marked]:
    """Spans that don't overlap, in order. The leftmost match wins, and then the first finder.

    `given` are spans that the writer marked, which nothing else may touch.
    """
    waiting: list[tuple[int, int, Match]] = []

    def look(rank: int, position: int) -> None:
        if position < len(text) and (found := finders[rank].pattern.search(text, position)):
            heapq.heappush(waiting, (found.start(), rank, found))

    has_digit = _DIGIT.search(text)
    for rank, each in enumerate(finders):
        if has_digit or not each.needs_digit:
            look(rank, 0)
    done = 0
    for fixed in [*given, None]:
        limit = fixed.start if fixed else len(text)
        while waiting and waiting[0][0] < limit:
            start, rank, found = heapq.heappop(waiting)
            is_free = done <= start and found.end() <= limit
            if is_free and (spans := finders[rank].classify(found)) is not None:
                done = found.end()
                yield Marked(start, done, spans if isinstance(spans, tuple) else (spans,))
            look(rank, max(done, start + 1))
        if fixed:
            done = fixed.end
            yield fixed
