"""What a model takes at once: its own symbols, each with the written words that it came from."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.origins import Origin
from antiphon_workers.text.phonemes.alignment import is_sound

SENTENCE_END = "\n"
"""Stands between the phonemes of two sentences."""


class Symbol(NamedTuple):
    text: str
    origin: Origin | None
    """A space or a mark has none."""


@dataclass(frozen=True)
class Phrase:
    """A sentence, or a piece of a very long one."""

    symbols: tuple[Symbol, ...]

    def __str__(self) -> str:
        return "".join(symbol.text for symbol in self.symbols)


def symbols_of(texts: Iterable[str], origin: Origin) -> list[Symbol]:
    return [Symbol(text, origin if is_sound(text[0]) else None) for text in texts]


def phrases_of(
    symbols: Iterable[Symbol], known: Container[str], most: int, trace: Trace
) -> Iterator[Phrase]:
    """A passage's sentences, less the symbols that the model lacks."""
    for is_end, group in groupby(symbols, lambda symbol: symbol.text == SENTENCE_END):
        if is_end:
            continue
        sentence = list(group)
        kept = [symbol for symbol in sentence if symbol.text in known]
        trace.count("phonemes", len(kept))
        trace.count("unknown_phonemes", len(sentence) - len(kept))
        # Passages are cut to fit, but one word, such as a long number in Russian, may not.
        while kept:
            end = len(kept)
            if end > most:
                spaces = (at for at in range(most // 4, most) if kept[at].text == " ")
                end = min(spaces, key=lambda at: abs(at - most // 2), default=most // 2)
            phrase, kept = Phrase(tuple(kept[:end])), kept[end:]
            if any(map(str.isalpha, str(phrase))):
                yield phrase
