"""Cuts transcripts into subtitles that fit the screen, and shows each for long enough to read.

Each passage is cut into pieces that fit. A piece that the next would replace too soon shares a cue
with a neighbour. Then each cue stays on into the silence after it, and one that is still too brief
delays the next. Only cues of different channels overlap.
"""

import bisect
import itertools
import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from antiphon.v1.recognition_pb2 import Transcript
from antiphon_client.controls import CONTROLS
from antiphon_client.transcripts.passages import label, passages, spellings

# The limits that subtitling guides commonly set: two lines of 42 columns, shown for 1 to 7 s, and
# read at up to 20 columns a second.
_COLUMNS = 42
_LINES = 2
_SHORTEST_MS = 1000.0
_LONGEST_MS = 7000.0
_COLUMN_MS = 50.0
_PAUSE_COLUMNS = 8
"""How much wider a line may be for breaking at punctuation."""
_PUNCTUATION = tuple(".?!,;:。？！，、；：")
_DIGITS = re.compile(r"[\d*]")
"""A number, written or masked, is one word however long it takes to dictate."""


@dataclass(frozen=True, order=True)
class Cue:
    start_ms: float
    end_ms: float
    text: str


@dataclass(frozen=True, slots=True)
class _Word:
    start_ms: float
    end_ms: float
    text: str
    """With the space after it."""
    label: str


def cues(finals: Iterable[Transcript], name_channels: bool = False) -> list[Cue]:
    by_channel: dict[int, list[list[_Word]]] = {}
    for passage in passages(finals):
        words = _words(passage, label(passage, name_channels))
        by_channel.setdefault(passage.channel, []).extend(_split(words))
    channels = [_join_brief(pieces) for pieces in by_channel.values()]
    starts_ms = sorted(piece[0].start_ms for pieces in channels for piece in pieces)
    return sorted(cue for pieces in channels for cue in _timed(pieces, starts_ms))


def _words(passage: Transcript, label: str) -> list[_Word]:
    if passage.words:
        spelt = zip(passage.words, spellings(passage), strict=True)
        return [_Word(w.start_ms, w.end_ms, text, label) for w, text in spelt if text.strip()]
    # Without word times, each character gets an equal share of the utterance.
    start_ms, share_ms = passage.start_ms, (passage.end_ms - passage.start_ms) / len(passage.text)
    return [
        _Word(start_ms + m.start() * share_ms, start_ms + m.end(1) * share_ms, m[0], label)
        for m in re.finditer(r"(\S{1,20})\s*", f"{passage.text} ")
    ]


def _split(words: list[_Word]) -> Iterator[list[_Word]]:
    at = 0
    while at < len(words):
        ahead = words[at : at + 2 * _LINES * _COLUMNS + 1]  # more than any two cues hold
        count = _first_cut(ahead)
        yield ahead[:count]
        at += count


def _first_cut(words: list[_Word]) -> int:
    """Leave more than a stray word for the last cue, and cut at punctuation if any is near."""
    most = 1
    while most < len(words) and _fits(words[: most + 1]):
        most += 1
    if most == len(words):
        return most
    half = (len(words) + 1) // 2
    ideal = min(most, half) if _fits(words[half:]) else most
    pauses = [
        count
        for count in range(ideal // 2 + 1, most + 1)
        if words[count - 1].text.rstrip().endswith(_PUNCTUATION)
    ]
    return min(pauses, key=lambda count: abs(count - ideal), default=ideal)


def _join_brief(pieces: list[list[_Word]]) -> list[list[_Word]]:
    """One channel's. A piece joins the one before if either would be replaced too soon."""
    joined: list[list[_Word]] = []
    for piece, next_ms in zip(pieces, _next_starts_ms(pieces), strict=True):
        if joined:
            before, start_ms = joined[-1], piece[0].start_ms
            is_brief = min(start_ms - before[0].start_ms, next_ms - start_ms) < _SHORTEST_MS
            is_near = start_ms - before[-1].end_ms < _SHORTEST_MS
            if is_brief and is_near and _fits(before + piece):
                joined[-1] = before + piece
                continue
        joined.append(piece)
    return joined


def _timed(pieces: list[list[_Word]], all_starts_ms: Sequence[float]) -> Iterator[Cue]:
    end_ms = 0.0
    for piece, next_ms in zip(pieces, _next_starts_ms(pieces), strict=True):
        lines, start_ms = _lines(piece, even=True), max(piece[0].start_ms, end_ms)
        later = bisect.bisect_right(all_starts_ms, piece[0].start_ms)
        anybody_ms = all_starts_ms[later] if later < len(all_starts_ms) else math.inf
        read_ms = min(start_ms + _COLUMN_MS * sum(map(cell_len, lines)), anybody_ms)
        wanted_ms = min(max(piece[-1].end_ms, read_ms), next_ms)
        if not _DIGITS.search(piece[-1].text):
            wanted_ms = min(wanted_ms, start_ms + _LONGEST_MS)
        end_ms = max(wanted_ms, start_ms + _SHORTEST_MS)
        yield Cue(start_ms, end_ms, "\n".join(lines))


def _next_starts_ms(pieces: list[list[_Word]]) -> list[float]:
    return [*(piece[0].start_ms for piece in pieces), math.inf][1:]


def _fits(words: list[_Word]) -> bool:
    return words[-1].end_ms - words[0].start_ms <= _LONGEST_MS and len(_lines(words)) <= _LINES


def _lines(words: list[_Word], *, even: bool = False) -> list[str]:
    """Each speaker starts a line."""
    lines = []
    for speaker, said in itertools.groupby(words, key=lambda word: word.label):
        text = " ".join((speaker + "".join(word.text for word in said)).split())
        text = CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)
        # Chinese and Japanese characters are two columns wide.
        width = min(_COLUMNS, _COLUMNS * len(text) // max(1, cell_len(text)))
        wrapped = textwrap.wrap(text, width, break_on_hyphens=False)
        lines += _evened(text, wrapped) if even and len(wrapped) == _LINES else wrapped
    return lines


def _evened(text: str, wrapped: list[str]) -> list[str]:
    """Broken so that the two lines are alike, and at punctuation if some is near."""

    def cost(lines: list[str]) -> tuple[bool, int]:
        widest = max(map(cell_len, lines))
        return widest > _COLUMNS, widest - _PAUSE_COLUMNS * lines[0].endswith(_PUNCTUATION)

    ways = [[text[: space.start()], text[space.end() :]] for space in re.finditer(" ", text)]
    return min([wrapped, *ways], key=cost)
