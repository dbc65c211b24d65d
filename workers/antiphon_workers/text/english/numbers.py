"""English words for numbers, by Unicode's CLDR rules."""

import regex
from unicode_rbnf import RbnfEngine

_RULES = RbnfEngine.for_language("en")
# Beyond the trillions, a number is an identifier rather than an amount.
_MOST_DIGITS = 15


def cardinal(written: str) -> str:
    """Read "1,024" or "3.14" as an amount, and "007" digit by digit."""
    whole, _, decimals = written.replace(",", "").partition(".")
    if not whole or whole.startswith("0") or len(whole) > _MOST_DIGITS:
        words = digits(whole)
    else:
        words = _spell(whole, "spellout-cardinal")
    return f"{words} point {digits(decimals)}".lstrip() if decimals else words


def ordinal(written: str) -> str:
    whole = written.replace(",", "")
    return digits(whole) if len(whole) > _MOST_DIGITS else _spell(whole, "spellout-ordinal")


def year(written: str) -> str:
    return pair(written) if len(written) == 2 else _spell(written, "spellout-numbering-year")


def pair(written: str) -> str:
    """Two digits, as in minutes or a short year: "05" is "oh five"."""
    if written.startswith("0"):
        return digits(written).replace("zero", "oh")
    return cardinal(written)


def digits(written: str) -> str:
    return " ".join(_spell(digit, "spellout-cardinal") for digit in regex.findall(r"\d", written))


def _spell(whole: str, ruleset: str) -> str:
    words: str = _RULES.format_number(int(whole), ruleset_names=[ruleset]).text
    return words.replace("-", " ")
