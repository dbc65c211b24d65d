"""When each written word is spoken, for an engine that knows how long its phonemes last."""

from collections.abc import Iterable

from antiphon_workers.runtime.synthesis import SpokenWord
from antiphon_workers.text.origins import Origin
from antiphon_workers.text.words import written_words


def spoken_words(text: str, sounds: Iterable[tuple[Origin, int, int]]) -> tuple[SpokenWord, ...]:
    """The words of a segment's `text`, given each sound's origin, first sample and end.

    Written words that are read as one are joined, and one that has no sound, such as a bullet,
    joins its neighbour.
    """
    words: list[tuple[Origin, int, int]] = []
    for (first, last), start, end in sounds:
        while words and words[-1][0].last >= first:
            earlier, start, _ = words.pop()
            first, last = min(first, earlier.first), max(last, earlier.last)
        words.append((Origin(first, last), start, end))
    if not words:
        return (SpokenWord(text, 0, 0),)
    written = written_words(text)
    cuts = [0, *(origin.first for origin, _, _ in words[1:]), len(written)]
    return tuple(
        SpokenWord("".join(written[cuts[index] : cuts[index + 1]]), start, end)
        for index, (_, start, end) in enumerate(words)
    )
