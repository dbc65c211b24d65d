"""The table that makes a language: what CLDR doesn't say about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from antiphon_workers.text.languages.figures import Noun
from antiphon_workers.text.spans.writing import Cues

Forms: TypeAlias = Sequence[tuple[str, str]]
"""Patterns, each with the name of a set of CLDR's rules. The first that is found decides.

They are searched for in the text around a number, which stands in it as `#` and is followed by its
mark or its noun: "a las #", "in # Stunde", "#ª planta". The number one stands as `#1`.
A name that starts with `=` is the word itself.
"""


@dataclass(frozen=True, kw_only=True)
class Grammar:
    cues: Cues
    cardinals: Forms
    ordinals: Forms
    ordinal: str
    """The pattern of a written ordinal, with the groups `digits` and `mark`."""
    day_marks: str
    """The pattern of what may follow a day's number."""
    first_day: str
    """The word for the first of a month, or "" if every day is an ordinal."""
    year_form: str = "numbering"
    hour_form: str = "cardinal-feminine"
    minute_form: str = "numbering"
    on_the_hour: str
    past_the_hour: str
    """These have `{hour}` and `{minute}`, or `{hours}`, which includes the unit."""
    hour_suffix: str
    """The pattern of a word after a time that its reading replaces."""
    before_cents: str
    cents: Noun
    euro_cents: Noun | None = None
    always_cents: bool = False
    """Whether the cents of "3,40 €" are named. Those of "3,05 €" always are."""
    of: Sequence[tuple[str, str]] = ()
    """The word that joins a million to a noun, by a pattern for the noun's start."""
    scales: Mapping[str, Noun]
    """Each key is an abbreviation. The words themselves are found too."""
    halves: Forms
    """Like `cardinals`, but with the words for "1/2". A whole number stands before the `#`."""
    parts: Mapping[str, Noun]
    """The names of fractions, by their denominator."""
    noun_first: bool = True
    """Whether the noun of "US dollars" is its first word."""
    decimals_by_digit: bool = False
    phone: str = ""
    """The pattern of a telephone's number whose groups are said as numbers."""
    marks: Mapping[str, str]
    """The names of `.`, `,`, `@`, `-`, `_` and `:`, and the words for "v1.2" and "x12"."""
    letters: Mapping[str, str] = field(default_factory=dict)
    """The names of the letters that a voice would take for words."""
    abbreviations: Mapping[str, str]
    """Patterns without groups, and their words."""


def marks(names: str) -> dict[str, str]:
    return dict(zip(".,@-_:vx", names.split("|"), strict=True))


def nouns(entries: str) -> dict[str, Noun]:
    """Each entry has a key, a singular and, if it differs, a plural."""
    rows = (entry.split() for entry in entries.split("|"))
    return {key: (words[0], words[-1]) for key, *words in rows}
