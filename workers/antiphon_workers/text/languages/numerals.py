"""Words for whole numbers, by Unicode's CLDR rules."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from unicode_rbnf import RbnfEngine

from antiphon_workers.text.languages.figures import Figures
from antiphon_workers.text.spans.kinds import Span, number
from antiphon_workers.text.spans.scanning import Finder, numeric

MOST_DIGITS = 15
"""Beyond the trillions, a number is an identifier rather than an amount."""


class Numerals:
    def __init__(self, *locales: str) -> None:
        """Takes the first of `locales` that CLDR has rules for."""
        engines = (_engine(each) for each in locales if each in _supported())
        self._engine = next(engine for engine in engines if engine.rulesets)

    def words(self, digits: str, form: str = "numbering") -> str:
        """`form` names a set of CLDR's rules. "007" is said digit by digit."""
        if len(digits) > MOST_DIGITS or (digits.startswith("0") and len(digits) > 1):
            return self.digits(digits)
        return _words(self._engine, int(digits), form)

    def digits(self, digits: str) -> str:
        return " ".join(map(self.words, digits))


class Uninflected(Figures):
    """Plain numbers in any language that `has_rules`, for a voice that can't read digits."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self._numerals = Numerals(code)

    def finders(self) -> Iterator[Finder]:
        yield from super().finders()
        yield numeric(r"(?<!\d)\d++(?!⁄)", lambda found: number(found[0]))

    def say(self, span: Span, before: str) -> list[str]:
        return [
            re.sub(r"\d+", lambda found: self._numerals.words(found[0]), part)
            for part in super().say(span, before)
        ]


def has_rules(code: str) -> bool:
    return code in _supported() and "spellout-numbering" in _engine(code).rulesets


@lru_cache(maxsize=4096)
def _words(engine: RbnfEngine, value: int, form: str) -> str:
    words: str = engine.format_number(value, ruleset_names=[f"spellout-{form}"]).text
    return words.replace("\u00ad", "").removeprefix("um " if words.startswith("um mil ") else "")


@cache
def _supported() -> frozenset[str]:
    return frozenset(RbnfEngine.get_supported_languages())


@cache
def _engine(locale: str) -> RbnfEngine:
    return RbnfEngine.for_language(locale)
