"""Puts a language's words in the place of each span that was found."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import regex

from antiphon_workers.text.languages.figures import Figures
from antiphon_workers.text.spans.kinds import Code, Letters, Time
from antiphon_workers.text.spans.scanning import Finder, Marked, scan

_WORD = regex.compile(r"\S+")
_OPENS, _CLOSES = " .-&'\"([“‘„«¿¡", " ,.;:!?-&'’\")]”»"
# Enough to reach the verb of "Sie haben 1 Nachricht und 1 Paket und 1 Termin".
_CONTEXT_CHARACTERS = 60


class Piece(NamedTuple):
    """Text that stands for the characters from `start` to `end`."""

    text: str
    start: int
    end: int
    is_verbatim: bool = False
    is_spelt: bool = False
    """Whether a capital by itself in it is a letter's name."""


def pieces(
    text: str, language: Figures, finders: Sequence[Finder], given: Sequence[Marked] = ()
) -> Iterator[Piece]:
    """Joined, they are `text` as it is said."""
    last = " "
    for piece in _unspaced(text, language, finders, given):
        if not piece.text:
            continue
        is_apart = last not in _OPENS and piece.text[0] not in _CLOSES
        is_fraction = piece.is_verbatim and re.match(r"[.,]\d", piece.text)
        if language.is_spaced and (is_apart or (is_fraction and last != " ")):
            yield Piece(" ", piece.start, piece.start)
        yield piece
        last = piece.text[-1]


def _unspaced(
    text: str, language: Figures, finders: Sequence[Finder], given: Sequence[Marked]
) -> Iterator[Piece]:
    done = 0
    for start, end, spans in scan(text, finders, given):
        yield Piece(text[done:start], done, start, is_verbatim=True)
        before = text[max(start - _CONTEXT_CHARACTERS, 0) : start]
        parts: list[str] = []
        for part in filter(None, (part for span in spans for part in language.say(span, before))):
            parts.append(parts.pop() + part if parts and part == "," else part)
        if parts and text.startswith("The ", start):  # which may open a sentence
            parts[0] = parts[0][0].upper() + parts[0][1:]
        is_spelt = any(isinstance(span, Code | Letters | Time) for span in spans)
        written = [word.span() for word in _WORD.finditer(text, start, end)] or [(start, end)]
        for part, (first, last) in _shared_out(parts, written, text):
            yield Piece(part, first, last, is_spelt=is_spelt)
        done = end
    yield Piece(text[done:], done, len(text), is_verbatim=True)


def _shared_out(
    parts: list[str], written: list[tuple[int, int]], text: str
) -> Iterator[tuple[str, tuple[int, int]]]:
    """Give each written word of a span its own part, where that can be told: "25" and "kg"."""
    if len(parts) == len(written):
        yield from zip(parts, written, strict=True)
        return
    # Else the words at either end that are said as they are written keep their places.
    words = [word for part in parts for word in part.split()]
    same = [text[start:end].lower() for start, end in written]
    most = min(len(words), len(written)) - 1
    head = next((n for n in range(most) if words[n].lower() != same[n]), max(most, 0))
    tail = next(
        (n for n in range(most - head) if words[~n].lower() != same[~n]), max(most - head, 0)
    )
    for index, word in enumerate(words):
        if index < head:
            yield word, written[index]
        elif index >= len(words) - tail:
            yield word, written[index - len(words)]
        else:
            yield word, (written[head][0], written[~tail][1])
