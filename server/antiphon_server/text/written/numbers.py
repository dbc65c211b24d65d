"""Reads one number from tokens, in any mixture of words and numerals."""

import re
from dataclasses import dataclass

from antiphon_server.text.written.lexicon import (
    CARDINALS,
    HESITATIONS,
    OHS,
    PLURALS,
    REPEATS,
    SCALES,
    listed,
)
from antiphon_server.text.written.tokens import Gap, Token, Tokens

_MILLION = 10**6
_SCALES = tuple(SCALES.items())
_FIGURE = re.compile(r"(0|[1-9]\d{0,7}|[1-9]\d{0,2}(?:,\d{3}){1,3})(?:\.(\d{1,4}))?")
"""A longer numeral names something. It is no quantity, whatever stands beside it."""

_BEFORE_A_PRONOUN = listed("new old other good same wrong different which each every any")
_AFTER_A_PRONOUN = listed("moment second sec minute other thing question")


@dataclass(frozen=True, slots=True)
class Piece:
    """What is said as one number: "four", "forty-one", "double four" or "4111"."""

    start: int
    end: int
    digits: str


@dataclass(frozen=True, slots=True)
class Quantity:
    end: int
    whole: int
    fraction: str = ""
    scale: str = ""
    """The "million" of "2.5 million"."""

    def written(self, grouped_from: int = 10_000) -> str:
        """Four digits get no comma by default, since they may be a year."""
        whole = f"{self.whole:,}" if self.whole >= grouped_from else str(self.whole)
        return f"{whole}{'.' * bool(self.fraction)}{self.fraction} {self.scale}".rstrip()


def digit(word: str) -> str | None:
    value = 0 if word in OHS else CARDINALS.get(word, int(word) if _is_figure(word, 1) else 10)
    return str(value) if value < 10 else None


def cardinal(tokens: Tokens, at: int, within: Gap = Gap.TIGHT) -> Quantity | None:
    """The longest whole number that starts there, with no gap in it wider than `within`."""
    word = tokens[at].word
    if word in CARDINALS or word in SCALES or word == "a" or _is_figure(word, 3):
        return _scaled(tokens, at, within, len(_SCALES))
    return None


def quantity(tokens: Tokens, at: int, within: Gap = Gap.TIGHT) -> Quantity | None:
    """A cardinal or a decimal."""
    found = cardinal(tokens, at, within)
    if not found and (figure := _FIGURE.fullmatch(tokens[at].word)):
        found = Quantity(at + 1, int(figure[1].replace(",", "")), figure[2] or "")
    if not found:
        return None
    end, fraction = found.end, found.fraction
    if not fraction and tokens.word(end) == "point":
        after = end + 1
        while tokens.word(after) and (more := piece(tokens, after)) and 0 < len(more.digits) < 3:
            end, fraction = (after := more.end), fraction + more.digits
        if tokens.word(after + 1) in SCALES and (last := digit(tokens.word(after))):
            end, fraction = after + 1, fraction + last
    if fraction and SCALES.get(tokens.word(end), 0) >= _MILLION:
        return Quantity(end + 1, found.whole, fraction, tokens[end].word)
    scale = SCALES.get(tokens[end - 1].word, 0)
    if scale >= _MILLION and found.whole < 1000 * scale:
        return Quantity(end, found.whole // scale, "", tokens[end - 1].word)
    return Quantity(end, found.whole, fraction)


def piece(tokens: Tokens, at: int) -> Piece | None:
    token = tokens[at]
    if token.word in REPEATS:
        repeated = digit(tokens.word(at + 1, Gap.STOP)) or ""
        return Piece(at, at + 1 + len(repeated), repeated * REPEATS[token.word])
    if token.word in OHS:
        return Piece(at, at + 1, "0")
    if is_pronoun(tokens, at):
        return None
    if number := cardinal(tokens, at):
        plural = PLURALS.get(tokens.word(number.end), 10)
        if plural < 10 and 1 < number.whole < 17:  # "three zeros"
            return Piece(at, number.end + 1, str(plural) * number.whole)
        return Piece(at, number.end, str(number.whole))
    return Piece(at, at + 1, re.sub(r"\D", "", token.word)) if token.is_numeral else None


def next_piece(tokens: Tokens, end: int) -> Piece | None:
    """The piece that carries on a string from there, past a hesitation or a spoken dash."""
    at = end
    while at < end + 2 and tokens.word(at, Gap.STOP) in HESITATIONS | {"dash", "hyphen"}:
        at += 1
    if not tokens.word(at, Gap.STOP) or not (found := piece(tokens, at)):
        return None
    if tokens[at].word in SCALES:  # A stray mark has parted it from its count.
        return Piece(at, found.end, found.digits[1:])
    return found


def is_pronoun(tokens: Tokens, at: int) -> bool:
    """Whether a digit's word is used as in "a new one", "one of them" or "the last four"."""
    token, before = tokens[at], tokens[at - 1].word
    if token.word not in CARDINALS or not digit(token.word):
        return False
    is_one, is_close = token.word == "one", token.gap is Gap.TIGHT
    is_picked = before in ("first", "last") and tokens[at - 2].word in ("the", "your", "my")
    if is_close and (is_picked or (is_one and before in _BEFORE_A_PRONOUN)):
        return not (tokens.word(at + 1) and piece(tokens, at + 1))
    if not is_one or (is_close and says_digits(tokens[at - 1])):
        return False
    after = tokens.word(at + 1)
    if after == "more":
        return tokens.word(at + 2) in ("thing", "question", "time")
    return after in _AFTER_A_PRONOUN or (after == "of" and tokens.word(at + 2) != "course")


def _is_figure(word: str, most_digits: int) -> bool:
    return word.isdecimal() and len(word) <= most_digits and (word == "0" or word[0] != "0")


def says_digits(token: Token) -> bool:
    return token.is_numeral or any(token.word in each for each in (CARDINALS, OHS, REPEATS))


def _simple(tokens: Tokens, at: int, within: Gap) -> Quantity | None:
    word = tokens[at].word
    if _is_figure(word, 3):
        return Quantity(at + 1, int(word))
    if (value := CARDINALS.get(word)) is None:
        return None
    if value >= 20 and (unit := digit(tokens.word(at + 1, within))) and unit != "0":
        return Quantity(at + 2, value + int(unit))
    return Quantity(at + 1, value)


def _scaled(tokens: Tokens, at: int, within: Gap, scales: int) -> Quantity | None:
    """A number that uses only the lowest `scales` of hundred, thousand and so on."""
    if not scales:
        return _simple(tokens, at, within)
    name, scale = _SCALES[scales - 1]
    count = _scaled(tokens, at, within, scales - 1)
    if count and count.whole and tokens.word(count.end, within) == name:
        found = Quantity(count.end + 1, count.whole * scale)
    elif tokens[at].word == name:
        found = Quantity(at + 1, scale)
    elif tokens[at].word == "a" and tokens.word(at + 1, within) == name:
        found = Quantity(at + 2, scale)
    else:
        return count

    has_and = tokens.word(found.end, Gap.PAUSE) == "and"
    start = found.end + has_and
    word = tokens.word(start, Gap.PAUSE)
    rest = _scaled(tokens, start, within, scales - 1) if word and word not in SCALES else None
    if not rest or not 0 < rest.whole < scale or SCALES.get(tokens.word(rest.end)) == scale:
        return found  # The last is "between one hundred and two hundred".
    if not has_and and rest.whole < 100:
        is_dictated = rest.whole < 10 and digit(tokens.word(rest.end, Gap.STOP))  # 800 5 5 5
        if is_dictated or tokens[start].gap > within:
            return found
    return Quantity(rest.end, found.whole + rest.whole)
