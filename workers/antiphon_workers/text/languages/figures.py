"""The least that a language does: it names signs, and leaves numbers to the voice."""

from collections.abc import Iterator
from typing import TypeAlias

from antiphon_workers.text.languages.sign_names import name
from antiphon_workers.text.spans import signs
from antiphon_workers.text.spans.english import shorthand
from antiphon_workers.text.spans.kinds import (
    Code,
    Letters,
    Measure,
    Number,
    Sign,
    Span,
    Time,
    Words,
)
from antiphon_workers.text.spans.scanning import Finder
from antiphon_workers.text.spans.writing import Writing

Noun: TypeAlias = tuple[str, str]
"""The singular and the plural."""


class Figures:
    writing: Writing | None = None
    """None if the language's numbers are left as they are written."""

    def __init__(self, code: str) -> None:
        self.code = code
        """A bare code, such as `en`."""
        self.is_spaced = code not in ("zh", "cmn", "yue", "ja")

    def finders(self) -> Iterator[Finder]:
        """In order of precedence, among those that match at one place."""
        if self.code == "en":
            yield from shorthand.FINDERS
        yield from signs.powers(self.code)
        yield from signs.operators()

    def say(self, span: Span, before: str) -> list[str]:
        """The words for a span, in one part for each word that it is usually written as.

        `before` is the end of the text before it, which some languages' numbers agree with.
        """
        match span:
            case Words(text):
                return [text]
            case Sign(sign):
                return [name(sign, self.code)]
            case Letters(letters, initial):
                return ["-".join(letters) + "-" * initial]
            case Code(groups):
                said = [" ".join(map(self.character, group)) for group in groups]
                return [f"{group}," for group in said[:-1]] + said[-1:]
            case Number(amount):
                return [str(amount)]
            case Measure(amount, unit):
                return [str(amount), unit]
            case Time(hour, minute, _, half):
                return [f"{hour}:{minute:02}" if minute else str(hour), half]
        raise TypeError(f"{type(self).__name__} finds no {type(span).__name__}, and can't say one")

    def character(self, character: str) -> str:
        return character.upper() if character.isalnum() else name(character, self.code)
