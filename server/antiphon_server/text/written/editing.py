"""Replaces stretches of a passage's text, and keeps its utterances and timed words in step."""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from antiphon.v1.recognition_pb2 import Transcript, Word

_REST_OF_WORD = re.compile(r"\S*")


@dataclass(frozen=True, slots=True)
class Edit:
    start: int
    end: int
    text: str
    masked: bool = False


@dataclass(frozen=True, slots=True)
class Placed:
    """A timed word, and where it starts in the passage's text."""

    at: int
    word: Word


def placed(transcript: Transcript, offset: int) -> list[Placed]:
    """Matched by letters and digits, since a word's marks may differ from the text's. Words that
    aren't the text's are left out, as nothing could tell which of them to hide."""
    text, words = transcript.text, transcript.words
    places = [place for place, letter in enumerate(text) if letter.isalnum()]
    letters = ["".join(filter(str.isalnum, word.text)) for word in words]
    if "".join(letters).lower() != "".join(text[place] for place in places).lower():
        return []
    found, count = [], 0
    for word, own in zip(words, letters, strict=True):
        since = places[count - 1] + 1 if count else 0
        at = places[count] if own else max(text.find(word.text.strip(), since), since - 1, 0)
        at = min(at, places[count]) if count < len(places) else at
        found.append(Placed(offset + at, word))
        count += len(own)
    return found


class Edited:
    """An edit that crosses into later utterances goes whole to the one that it starts in."""

    def __init__(self, text: str, edits: Sequence[Edit]) -> None:
        """`edits` are in order, and don't overlap."""
        self._text, self._edits = text, edits
        self._starts = [edit.start for edit in edits]
        self._stretches: list[tuple[int, int]] = []
        """What the edits touch, widened to whole words."""
        for edit in edits:
            start = text.rfind(" ", 0, edit.start) + 1
            rest = _REST_OF_WORD.match(text, edit.end)
            if self._stretches and start < self._stretches[-1][1]:
                start = self._stretches.pop()[0]
            self._stretches.append((start, rest.end() if rest else edit.end))

    def text(self, start: int, end: int) -> str:
        pieces = []
        for edit in self._edits_in(start, end):
            pieces += [self._text[start : edit.start], edit.text]
            # One full stop serves both "p.m." and its sentence.
            start = edit.end + (edit.text.endswith(".") and self._text.startswith(".", edit.end))
        return "".join([*pieces, self._text[start:end]]).strip()

    def transcripts(
        self, parts: Sequence[Transcript], ends: Sequence[int], words: Sequence[Placed]
    ) -> list[Transcript]:
        """`ends` says where each part's text ends."""
        cuts = [stretch[1] if (stretch := self._stretch_at(end)) else end for end in ends]
        results = []
        for part, (start, end) in zip(parts, itertools.pairwise([0, *cuts]), strict=True):
            result = Transcript()
            result.CopyFrom(part)
            result.text = self.text(start, end)
            del result.words[:]
            result.words.extend(self._words([each for each in words if start <= each.at < end]))
            if speakers := {word.speaker for word in result.words if word.speaker}:
                result.speaker = speakers.pop() if len(speakers) == 1 else ""
            results.append(result)

        taker = results[0]
        for result, cut, end in zip(results[1:], cuts, ends, strict=False):
            if cut > end:  # It has lost its first words, and so their time.
                taken_ms = taker.words[-1].end_ms if taker.words else result.start_ms
                moved_ms = max(taken_ms, result.start_ms) if result.text else result.end_ms
                taker.end_ms = max(taker.end_ms, moved_ms, taken_ms)
                result.start_ms = min(moved_ms, result.end_ms)
            taker = result if result.text else taker
        return results

    def _edits_in(self, start: int, end: int) -> Sequence[Edit]:
        first, last = (bisect_right(self._starts, edge - 1) for edge in (start, end))
        return self._edits[first:last]

    def _stretch_at(self, place: int) -> tuple[int, int] | None:
        index = bisect_right(self._stretches, place, key=lambda stretch: stretch[0]) - 1
        return self._stretches[index] if index >= 0 and place < self._stretches[index][1] else None

    def _words(self, words: Sequence[Placed]) -> Iterator[Word]:
        for stretch, group in itertools.groupby(words, lambda each: self._stretch_at(each.at)):
            said = [each.word for each in group]
            if stretch is None:
                yield from said
                continue
            masked = any(edit.masked for edit in self._edits_in(*stretch))
            yield from _merged(said, self.text(*stretch).split(), masked)


def _merged(said: Sequence[Word], texts: Sequence[str], masked: bool) -> Iterator[Word]:
    """Words that last as long as those that they replace, and are as sure as the least sure."""
    start_ms, end_ms = said[0].start_ms, max(word.end_ms for word in said)
    if len(said) >= len(texts):  # "8:15 a.m." has its last word where that was said.
        inner = [word.start_ms for word in said[len(said) - len(texts) + 1 :]]
    else:
        inner = [start_ms + (end_ms - start_ms) * n / len(texts) for n in range(1, len(texts))]
    confidence = min((w.confidence for w in said if w.HasField("confidence")), default=None)
    times = itertools.pairwise([start_ms, *inner, end_ms])
    for text, (since_ms, until_ms) in zip(texts, times, strict=True):
        yield Word(
            text=text,
            start_ms=since_ms,
            end_ms=until_ms,
            confidence=confidence,
            speaker=said[0].speaker,
            masked=masked,
        )
