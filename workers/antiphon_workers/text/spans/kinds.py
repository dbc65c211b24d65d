"""What a stretch of text can be. A span holds a value, and no language's words for it."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Amount:
    """Digits are kept as text, since "2.50" is not said like "2.5"."""

    whole: str
    decimals: str = ""
    mark: str = "."
    """The decimal mark, as it was written."""

    def __str__(self) -> str:
        return self.whole + (self.mark + self.decimals if self.decimals else "")


@dataclass(frozen=True)
class Number:
    amount: Amount
    noun: str = ""
    """The next word, if the number counts it and so may have to agree with it."""


@dataclass(frozen=True)
class Ordinal:
    digits: str
    mark: str = ""
    """What was written after the digits, such as "ª"."""
    noun: str = ""


@dataclass(frozen=True)
class Year:
    """Two digits or four. English says the number of a house or a flight in the same way."""

    digits: str
    decade: bool = False


@dataclass(frozen=True)
class Fraction:
    top: str
    bottom: str
    whole: str = ""
    unit: str = ""
    noun: str = ""


@dataclass(frozen=True)
class Measure:
    amount: Amount
    unit: str
    scale: str = ""
    """A word such as "million", or its abbreviation."""
    per: tuple[str, ...] = ()


@dataclass(frozen=True)
class Money:
    amount: Amount
    currency: str
    scale: str = ""
    per: tuple[str, ...] = ()
    name: str = ""
    """The currency's name, if it was written beside its sign: "$500 dólares"."""


@dataclass(frozen=True)
class Date:
    """A day or a month that is not given is 0."""

    day: int
    month: int
    year: str = ""
    day_first: bool = True


@dataclass(frozen=True)
class Time:
    hour: int
    minute: int = 0
    second: Amount | None = None
    half: str = ""
    """Either "am" or "pm", if it is given."""


@dataclass(frozen=True)
class Code:
    """Characters that are said one by one, with a pause after each group."""

    groups: tuple[str, ...]


@dataclass(frozen=True)
class Letters:
    """An acronym, or an initial that runs on into a name."""

    letters: str
    initial: bool = False


@dataclass(frozen=True)
class Sign:
    """A sign in its one meaning: "−" subtracts, "-" is negative and "–" joins a range."""

    sign: str


@dataclass(frozen=True)
class Words:
    """Text that is said in place of what was written."""

    text: str


Span: TypeAlias = (Number | Ordinal | Year | Fraction | Measure | Money | Date | Time) | (
    Code | Letters | Sign | Words
)

PAUSE = Words(",")
NOTHING = Words("")
TO = Sign("–")


def number(digits: str) -> Number:
    whole, _, decimals = digits.partition(".")
    return Number(Amount(whole, decimals))
