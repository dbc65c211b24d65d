"""What the finders need to know of a language: how it writes things, and what is evidence."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from antiphon_workers.text.rewriting import any_of
from antiphon_workers.text.spans.kinds import Amount

NEVER = "(?!)"
START = r"(?<![\w.])"
YEAR = r"(?:1[1-9]|20)\d\d"
DAY = r"(?:3[01]|[12]\d|0?[1-9])"
DOT = r"(?:\.(?!\W*+$))?"
"""An abbreviation's full stop, unless it is the sentence's too."""


@dataclass(frozen=True)
class Cues:
    """Words that are evidence of a kind. Each is a pattern, and matches in any letter case."""

    code: str = NEVER
    """What follows is an identifier: "PIN", "ends in"."""
    numbered: str = NEVER
    """These have identifiers, and may have amounts too: "order", "account"."""
    number: str = NEVER
    """The word "number" itself, with its abbreviations."""
    link: str = NEVER
    """What stands between a label and its value: "is"."""
    amount: str = NEVER
    """What follows is an amount: "total"."""
    currency: str = NEVER
    """The names of currencies, which may follow an amount that has its sign."""
    phone: str = NEVER
    """A telephone's number may follow, a few words on: "call"."""
    range: str = NEVER
    date: str = NEVER
    time: str = NEVER
    year: str = NEVER
    counted: str = NEVER
    """A plural noun, which makes the number before it a count. It is matched in its own case."""


@dataclass(frozen=True, eq=False)
class Writing:
    cues: Cues
    number: str
    """The pattern of a number with its separators."""
    decimal_mark: str
    day_first: bool
    months: Mapping[str, int]
    """Names and abbreviations, in small letters and without full stops."""
    units: Collection[str]
    currencies: Collection[str]
    scale: str
    """The pattern of a word such as "million", with the space before it."""
    marks: Mapping[str, str]
    """The names of the punctuation in an address or a code."""

    @cached_property
    def unit(self) -> str:
        return any_of(self.units)

    @cached_property
    def month(self) -> str:
        return f"(?i:{any_of(self.months)})"

    @cached_property
    def counted(self) -> str:
        """The pattern of what follows a count or a measure."""
        return rf"(?: (?:{self.cues.counted})\b| ?(?:{self.unit}(?![\w-])|\p{{Sc}}))"

    def amount(self, written: str, *, is_whole: bool = False) -> Amount:
        """The value of a `number`. Only the likes of "1,500" depend on the region."""
        written = re.sub(r"[ ']", "", re.sub(r"'(?=\d\d?$)", ",", written))  # Spain's "1'5"
        if not (found := re.fullmatch(r"(.*)([.,])(\d+)", written)):
            return Amount(written)
        whole, mark, rest = found.groups()
        may_group = len(rest) == 3 and re.fullmatch(r"[1-9]\d?\d?", whole)
        if mark in whole or (may_group and (is_whole or mark != self.decimal_mark)):
            return Amount(re.sub(r"\D", "", written))
        return Amount(re.sub(r"\D", "", whole), rest, mark)
