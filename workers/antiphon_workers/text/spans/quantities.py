"""Finds money, measures, fractions and plain numbers."""

import re
from collections.abc import Iterator
from functools import partial

from antiphon_workers.text.rewriting import Match, any_of
from antiphon_workers.text.spans import dashes
from antiphon_workers.text.spans.kinds import (
    TO,
    Amount,
    Fraction,
    Measure,
    Money,
    Number,
    Words,
    number,
)
from antiphon_workers.text.spans.scanning import Finder, Spans, compiled, holds, numeric
from antiphon_workers.text.spans.writing import DOT, START, Writing

_PER = r"(?:/(?P<per>\p{L}++[²³]?))*+"
_DIGIT = r"(?=\.?\d)"


def money(writing: Writing) -> Iterator[Finder]:
    codes = any_of(each for each in writing.currencies if each.isalpha())
    signs = any_of(each for each in writing.currencies if not each.isalpha())
    sign = rf"(?:(?<!\p{{L}}){signs}|(?!¢)\p{{Sc}})"
    # A comma before two digits marks cents in any region.
    amount = rf"(?:\d++,\d\d(?![.,]?\d)|(?>{writing.number}))"
    scale = rf"(?P<scale>{writing.scale})?"
    yield numeric(
        rf"(?=[\p{{Sc}}A-Z])(?P<currency>{sign}|\b{codes}) ?(?P<amount>{amount})"
        rf"(?:(?:(?P<dash>[-–])| (?P<dash>[-–]) (?=\p{{Sc}})| to (?=\p{{Sc}}|[\d.]++ \w+illion))"
        rf"(?P=currency)?(?P<upper>{amount}))?{scale}(?:[.,][-–](?!\w))?"
        rf"(?: ?(?P<code>{codes})\b| (?:de )?(?P<name>{writing.cues.currency})\b)?"
        rf"(?: M\.? ?N\b{DOT})?{_PER}",  # Mexico's "moneda nacional"
        partial(_money, writing),
    )
    yield numeric(
        rf"{_DIGIT}{START}(?P<amount>{amount})(?:[.,][-–])?(?:{scale}|"
        rf"(?P<scale> ?[kKM])(?=\p{{Sc}}))"
        rf"(?: (?:de|di|d')(?<!\d \w+'?))? ?(?P<currency>{sign}(?! ?\d)|{codes}\b){_PER}",
        partial(_money, writing),
    )


def euros(writing: Writing) -> Iterator[Finder]:
    """As "12,50 Euro", whose decimals are cents, and "12€50"."""
    yield numeric(
        rf"(?=\d){START}(\d++) ?€ ?(\d\d)(?![\w€]|[.,]\d| ?€)",
        lambda found: Money(Amount(found[1], found[2]), "€"),
    )
    yield numeric(
        rf"(?=\d){START}((?>{writing.number}))(?:({writing.scale})(?: de | di | d')?)? ?"
        r"(?i:euros?)(?![\w-])",
        lambda found: Money(writing.amount(found[1]), "€", (found[2] or "").strip()),
    )


def _money(writing: Writing, found: Match) -> Spans | None:
    fields = found.groupdict()
    currency, per = fields.get("code") or found["currency"], tuple(found.captures("per"))
    scale, name = (found["scale"] or "").strip(), fields.get("name") or ""
    if currency == "Fr." and holds(r"\. \p{Lu}\p{Ll}+ \d|\.\d|:| Uhr", found.string, found.end()):
        return None  # a Friday
    # "$1,500" is written as its home writes it. A price by the litre may have three decimals.
    is_first = found.start("currency") == found.start()
    is_whole = is_first and "," in found["amount"] and not (per or scale or currency == "R$")
    amount = writing.amount(found["amount"], is_whole=is_whole)
    if not fields.get("upper"):
        return Money(amount, currency, scale, per, name)
    upper = Money(writing.amount(found["upper"], is_whole=is_whole), currency, scale, per, name)
    joint = dashes.meaning(found.string, found.start("dash"), writing) if found["dash"] else TO
    # "$5-10 million" is five million at least, and "$500 to $2 million" is not.
    shares_scale = scale and joint == TO and len(amount.whole) <= len(upper.amount.whole)
    lower = Number(amount) if shares_scale else Money(amount, currency, name=name)
    return lower, joint or Words(","), upper


def measures(writing: Writing) -> Iterator[Finder]:
    yield numeric(
        rf"{_DIGIT}(?:{START}|(?<=\dx))(?P<amount>(?>{writing.number}))"
        rf"(?:(?= \p{{L}}{{3}})(?P<scale>{writing.scale}))?"
        rf" ?(?P<unit>{writing.unit}){_PER}(?![\w']|-\p{{L}})(?:\.(?= \p{{Ll}}))?",
        partial(_measure, writing),
    )


def _measure(writing: Writing, found: Match) -> Spans | None:
    text, end = found.string, found.end()
    # "10MG-7K4M" is a code.
    is_joined = holds(r"-\w", text, end) and found["unit"].isupper()
    if is_joined and dashes.meaning(text, end, writing) is None:
        return None
    scale = (found["scale"] or "").strip()
    return Measure(
        writing.amount(found["amount"]), found["unit"], scale, tuple(found.captures("per"))
    )


def fractions(writing: Writing) -> Iterator[Finder]:
    yield numeric(
        rf"(?=\d){START}(?<![/⁄])(?:(?P<whole>\d++)(?: |-(?=\d/)))?"
        r"(?P<top>[1-9]\d?)[/⁄](?P<bottom>[1-9]\d?|1000?)(?i:st|nd|rds?|ths?)?"
        rf"(?: ?(?P<unit>{writing.unit})(?!\w)|(?![\w/]|[.,]\d))",
        _fraction,
    )


def _fraction(found: Match) -> Spans | None:
    if holds(r"(?<=\d\d/\d+) ?=", found.string, found.end()):
        return None  # a division
    top, bottom = int(found["top"]), int(found["bottom"])
    if found[0][-1].isdigit() and "/" in found[0] and top <= 12 < bottom <= 31 and bottom != 16:
        return None  # "12/31" is more likely a date, so it is called neither
    whole, unit = found["whole"] or "", found["unit"] or ""
    return Fraction(found["top"], found["bottom"], whole, unit, next_word(found))


def next_word(found: Match) -> str:
    """The word that a number would count. It may follow the rest of a range, or a thousand."""
    word = compiled(r"(?:[-–]\d+)?(?: mil(?= ))? (\p{L}[\p{L}'-]*)").match(
        found.string, found.end()
    )
    return word[1] if word else ""


def ratios() -> Iterator[Finder]:
    """After a name, as in "Genesis 1:1", the colon only parts two numbers."""
    yield numeric(r":(?<=\w \p{Lu}\p{Ll}+ \d{1,3}:)(?=\d)", Words(","))
    yield numeric(r":(?<=(?<![\w:.])\d{1,6}(?:\.\d\d?)?:)(?=\d++(?![\w:]))", TO)


def dotted(writing: Writing) -> Iterator[Finder]:
    """Versions and network addresses."""

    def classify(found: Match) -> Spans | None:
        is_grouped = re.fullmatch(r"[1-9]\d?\d?(?:\.\d{3})+", found[0])
        is_host = holds(r"(?<=\bIP\b.{1,20})|192\.168\.", found.string, found.start())
        if is_grouped and not is_host and (writing.decimal_mark == "," or found[0].endswith("000")):
            return Number(writing.amount(found[0]))
        dot = Words(writing.marks["."])
        parts = [each for part in found[2].split(".") for each in (dot, number(part))][1:]
        return (Words(writing.marks["v"]), *parts) if found[1] else tuple(parts)

    yield numeric(rf"(?=v?\d){START}(v?)(\d++(?:\.\d++){{2,}}+)(?!,\d)", classify)


def is_long(amount: Amount, digits: int) -> bool:
    """Whether it is too long to be an amount, if it was written with no separators."""
    return len(amount.whole) > digits and not amount.decimals and not amount.whole.endswith("000")
