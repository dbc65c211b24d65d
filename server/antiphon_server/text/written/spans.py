"""What a stretch of tokens was found to be."""

from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    DIGITS = auto()
    """A number or a string of digits, with nothing to show what it counts."""
    LETTERS = auto()
    AMOUNT = auto()
    TIME = auto()
    DATE = auto()
    ORDINAL = auto()
    PRONOUN = auto()


@dataclass(frozen=True, slots=True)
class Span:
    kind: Kind
    start: int
    end: int
    """Its tokens."""
    written: str | None = None
    """None leaves it as the recogniser wrote it."""
    digits: int = 0
    """How many were said."""
    doubtful: bool = False
    """Only its shape or a word before it gives its kind, so it could be part of a string."""

    @property
    def may_be_dictated(self) -> bool:
        return self.kind is Kind.DIGITS or self.doubtful
