"""Finds the dates and times that are written in digits."""

from collections.abc import Iterator
from functools import partial

from antiphon_workers.text.rewriting import Match
from antiphon_workers.text.spans.kinds import (
    PAUSE,
    Amount,
    Date,
    Sign,
    Span,
    Time,
    Words,
    Year,
    number,
)
from antiphon_workers.text.spans.scanning import Finder, Spans, holds, numeric
from antiphon_workers.text.spans.writing import DAY, DOT, START, YEAR, Writing

HALF = rf"(?i: ?(?P<half>[ap])(?:m\b|\. ?m\b{DOT}))"
_HOUR = r"(?P<hour>2[0-3]|24(?=.00)|[01]?\d)"
_MINUTE = r"(?P<minute>[0-5]\d)"
_WHOLE_DATE = r"\d\d?[/.]\d\d?[/.]\d"
_BEGIN = rf"{START}(?<!/|\w-(?<!{_WHOLE_DATE}+-))"
_END = rf"(?:(?P<timed>T(?=\d\d:?\d\d))|(?![\w/]|\.\d|-(?!{_WHOLE_DATE})\w))"
NUMERIC_DATE = (
    rf"(?:(?P<y>{YEAR})(?P<mark>[-/.])(?P<a>\d\d?)(?P=mark)(?P<b>\d\d?)"
    rf"|(?P<a>\d\d?)º?(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark)(?P<y>{YEAR}|(?<=/)\d\d))"
)


def date(first: int, second: int, year: str, writing: Writing) -> Date | None:
    """The region's order decides which is the day, unless only the other order makes a date."""
    orders = [(first, second), (second, first)]
    for day, month in orders if writing.day_first else reversed(orders):
        if 1 <= month <= 12 and 1 <= day <= 31:
            return Date(day, month, year, writing.day_first)
    return None


def dates(writing: Writing) -> Iterator[Finder]:
    yield numeric(rf"(?=\d){_BEGIN}{NUMERIC_DATE}{_END}", partial(_numeric, writing))
    yield numeric(
        rf"{START}(?P<y>{YEAR})(?P<a>\d\d)(?P<b>\d\d)T{_HOUR}{_MINUTE}(?P<second>[0-5]\d)(?P<zone>Z)?\b",
        partial(_compact, writing),
    )
    # As records have them: "15-Jan-2020", "Jan-15-20" and "15JAN2020".
    month = rf"(?P<month>{writing.month})"
    yield numeric(
        rf"{START}(?<![/-])(?:(?P<day>{DAY})(?:[-/]{month}[-/](?P<y>{YEAR}|\d\d)|{month}(?P<y>{YEAR}))"
        rf"|(?=\p{{L}}++-\d){month}-(?P<day>{DAY})-(?P<y>{YEAR}|\d\d)){_END}",
        partial(_joined, writing),
    )
    # With no year, a date looks like a fraction. The word before it tells them apart.
    yield numeric(
        rf"(?=\d\d?º?/)(?<=\b(?i:{writing.cues.date}):? )(?P<a>\d\d?)º?/(?P<b>\d\d?)(?<!24/7)"
        rf"(?![\w/]|[.,]\d| (?:of|de|di|{writing.unit}|tab(?:let)?s?|cups?|inch|dose|tank)\b)",
        lambda found: date(int(found["a"]), int(found["b"]), "", writing),
    )


def _numeric(writing: Writing, found: Match) -> Spans | None:
    first, second = int(found["a"]), int(found["b"])
    if found.start("y") > found.start():
        day = date(first, second, found["y"], writing)
    elif 1 <= first <= 12 and 1 <= second <= 31:
        day = Date(second, first, found["y"], writing.day_first)
    else:
        day = None
    return day and _parted(day, found)


def _compact(writing: Writing, found: Match) -> Spans | None:
    month, day = int(found["a"]), int(found["b"])
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    return Date(day, month, found["y"], writing.day_first), PAUSE, *time(found)


def _joined(writing: Writing, found: Match) -> Spans | None:
    if not (month := writing.months.get(found["month"].lower())):
        return None
    day_first = found.start("day") == found.start()
    return _parted(Date(int(found["day"]), month, found["y"], day_first), found)


def _parted(day: Date, found: Match) -> Spans:
    """The year of "1/15/20 5 mg" would run into the dose."""
    return (day, PAUSE) if found["timed"] or holds(r" \d", found.string, found.end()) else day


def times(suffix: str = "") -> Iterator[Finder]:
    """`suffix` is the pattern of a word after the time that its reading includes, as "Uhr"."""
    # Only a timestamp has an offset: "09:00-17:00" is a range.
    zone = (
        r"(?:(?P<zone>Z\b)|(?<=:\d\d:[\d.,]+|\dT[\d:]+)(?P<zone> ?\+| ?[-−](?=\d{4})|[-−])"
        r"(?P<hours>0\d|1[0-4])(?::?(?P<minutes>00|30|45))?(?![\d:]))?"
    )
    yield numeric(
        rf"(?=\d)(?:{START}(?<!\d:)|(?<=\dT)){_HOUR}:{_MINUTE}"
        rf"(?::(?P<second>[0-5]\d)(?:[.,](?P<part>\d++))?)?(?!\d|:\d){zone}(?:{HALF}|{suffix})?",
        time,
    )
    yield numeric(
        rf"(?=\d){START}(?<!:)(?P<hour>1[0-2]|0?[1-9])(?:\.{_MINUTE})?{HALF}(?<! am(?= \d+\.))",
        time,
    )


def time(found: Match) -> tuple[Span, ...]:
    fields = {name: value for name, value in found.groupdict().items() if value}
    second = Amount(str(int(fields.get("second", 0))), fields.get("part", "").rstrip("0"))
    half = f"{fields['half'].lower()}m" if "half" in fields else ""
    hour, minute = int(fields["hour"]), int(fields.get("minute", 0))
    spans: list[Span] = [Time(hour, minute, None if second == Amount("0") else second, half)]
    if "zone" in fields:
        spans.append(Words("UTC"))
        hours, minutes = int(fields.get("hours", 0)), fields.get("minutes", "00")
        if hours or minutes != "00":
            spans += [Sign("+" if "+" in fields["zone"] else "−"), number(str(hours))]
            spans += [Year(minutes)] if minutes != "00" else []
    return tuple(spans)
