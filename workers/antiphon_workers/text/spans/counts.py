"""Finds named dates, ordinals and counts in the languages that are read from a table."""

import re
from collections.abc import Iterator, Mapping
from functools import partial

from antiphon_workers.text.rewriting import Match, any_of
from antiphon_workers.text.spans import calendar, quantities
from antiphon_workers.text.spans.kinds import Code, Date, Number, Ordinal, Words, Year
from antiphon_workers.text.spans.scanning import Finder, Spans, finder, holds, numeric
from antiphon_workers.text.spans.writing import DAY, DOT, START, YEAR, Writing

# Without separators, more digits than this are an identifier.
_MOST_DIGITS = 8


def named_dates(writing: Writing, marks: str, of: str) -> Iterator[Finder]:
    """As "3 de mayo", "1er mai" and "3. Mai". `of` is the pattern of the word before the month."""

    def classify(found: Match) -> Spans | None:
        month = writing.months.get(found["month"].lower())
        return Date(int(found["day"]), month) if month else None

    # "7 sept" and "2 set" may be other things, so an abbreviation has a full stop or a year.
    names = {month: name for name, month in sorted(writing.months.items(), key=lambda m: len(m[0]))}
    yield numeric(
        rf"(?=\d){START}(?<![/:,])(?P<day>{DAY})(?:{marks}|\.)? {of}"
        rf"(?i:(?P<month>{any_of(names.values())})\b"
        rf"|(?P<month>{writing.month})(?=\.| {of}{YEAR}|(?<={of}\w+)(?<!\d \w+)\b){DOT})",
        classify,
    )
    yield numeric(
        rf"(?=\d){START}(?<!/)(0[1-9]|1[3-9]|2\d|3[01])/(0[1-9]|1[0-2])(?![\w/]|[.,]\d)",
        lambda found: Date(int(found[1]), int(found[2])),
    )
    # "14.03." and, where the date can be no version, "14.03.27".
    yield numeric(
        rf"(?=\d){START}(?:(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)(?![\w]|\.\d)"
        rf"|(?<=\b(?i:{writing.cues.date}) )(?P<day>\d\d?)\.(?P<month>\d\d?)(?=\.(?!\d)){DOT})",
        lambda f: calendar.date(int(f["day"]), int(f["month"]), f["year"] or "", writing),
    )


def clock_times(writing: Writing, suffix: str) -> Iterator[Finder]:
    """As "14h30" and "14.30 Uhr". `suffix` is the pattern of the word for hours."""
    hour = r"(?P<hour>2[0-4]|[01]?\d)"
    yield numeric(
        rf"(?=\d){START}{hour}(?: ?[hH] ?(?P<minute>[0-5]\d)(?:min)?(?![\w,]\d|\w| min)"
        rf"|\.(?P<minute>[0-5]\d)(?:{suffix}|(?<=\b(?i:{writing.cues.time}) ?[\d.]+)"
        rf"(?![.,]?\w|{writing.counted}))|(?= Uhr){suffix}(?! \d))",
        calendar.time,
    )


def ordinals(pattern: str) -> Iterator[Finder]:
    """`pattern` has the groups `digits` and `mark`."""
    yield numeric(
        rf"(?=\d){START}{pattern}",
        lambda found: Ordinal(found["digits"], found["mark"], quantities.next_word(found)),
    )


def abbreviations(words: Mapping[str, str]) -> Iterator[Finder]:
    """Each key is a pattern, which may ask for a name or a number after it."""
    said = list(words.values())
    yield finder(
        r"(?<![\p{L}.])(?:" + "|".join(f"({short})" for short in words) + ")",
        lambda found: Words(said[(found.lastindex or 1) - 1]),
    )


def plain(writing: Writing, *, has_region: bool) -> Iterator[Finder]:
    """This takes every digit that is left."""
    yield numeric(rf"(?=\d){writing.number}", partial(_number, writing, has_region))


def _number(writing: Writing, has_region: bool, found: Match) -> Spans:
    text, noun = found.string, quantities.next_word(found)
    is_count = holds(rf" (?:{writing.cues.counted})\b", text, found.end())
    # Spanish has both conventions, and nobody counts "1,500 personas" in thousandths.
    is_whole = not has_region and (is_count or found[0].endswith("000"))
    amount = writing.amount(
        found[0], is_whole=is_whole and not holds(writing.scale, text, found.end())
    )
    if found[0].isdigit() and quantities.is_long(amount, _MOST_DIGITS) and not is_count:
        is_amount = rf"(?i)(?<=\b(?:{writing.cues.amount})\b.{{1,20}})"
        return Number(amount) if holds(is_amount, text, found.start()) else Code((found[0],))
    earlier = rf"(?:{YEAR}(?:[-–]| \p{{L}}{{1,3}} ))?"
    is_dated = rf"(?i)(?<=\b(?:{writing.cues.year}|{writing.month}\.?) {earlier})"
    if re.fullmatch(YEAR, found[0]) and holds(is_dated, text, found.start()) and not is_count:
        return Year(found[0])
    return Number(amount, noun)
