"""The spans that the writer marked with SSML's `say-as`."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from datetime import datetime

import regex

from antiphon_workers.text.origins import Traced
from antiphon_workers.text.spans import calendar, identifiers
from antiphon_workers.text.spans.kinds import (
    PAUSE,
    Amount,
    Code,
    Date,
    Number,
    Ordinal,
    Sign,
    Span,
    Words,
    Year,
)
from antiphon_workers.text.spans.scanning import Marked, Spans, holds
from antiphon_workers.text.spans.writing import Writing

MISFIT = "a say-as tag held text that is not of its kind, so the text was read as it stands"

# The coordinator gives every engine the tag in this one form.
_ELEMENT = regex.compile(
    r'<say-as interpret-as="(?P<kind>[\w-]+)"(?: format="(?P<format>\w*)")?>(?P<text>.*?)</say-as>',
    regex.DOTALL,
)
_TIME = regex.compile(
    r"(?i)(?P<hour>2[0-4]|[01]?\d)(?:[:.h]?(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?"
    r"(?: ?(?P<half>[ap])\.? ?(?:m\.?)?| ?h| Uhr)?"
)


def marked(
    written: str, cleaned: Traced[int], writing: Writing | None, on_misfit: Callable[[], None]
) -> Iterator[Marked]:
    """With no `writing`, the voice reads numbers itself, and is only told to spell."""
    for element in _ELEMENT.finditer(written):
        start, end = (bisect_left(cleaned.sources, each) for each in element.span("text"))
        text = cleaned.text[start:end]
        start, text = start + len(text) - len(text.lstrip()), text.strip()
        end = start + len(text)
        # The cardinal of a price or a measure is read as one anyway, and keeps its unit.
        has_unit = writing and (
            holds(r"(?<=\p{Sc} ?)", cleaned.text, start)
            or holds(rf" ?(?:{writing.unit}(?![\w'])|\p{{Sc}})", cleaned.text, end)
        )
        if not text or (element["kind"] == "cardinal" and has_unit):
            continue
        if (
            element["kind"] == "ordinal"
            and writing
            and holds(r" (?:st|nd|rd|th)\b", cleaned.text, end)
        ):
            end += len(" th")
        spans = _spelt(element["kind"], text, writing)
        if spans is None and writing:
            spans = _value(element["kind"], element["format"] or "", text, writing)
            # Words make their kind plain: "May 3" and "noon" need no help.
            if spans is None and not (element["kind"] in ("date", "time") and _has_words(text)):
                on_misfit()
        if spans is not None:
            yield Marked(start, end, spans if isinstance(spans, tuple) else (spans,))


def _has_words(text: str) -> bool:
    return any(map(str.isalpha, text))


def _spelt(kind: str, text: str, writing: Writing | None) -> Spans | None:
    if kind not in ("digits", "telephone", "characters"):
        return None
    # In a number, dashes and brackets only part the groups.
    pieces = (
        r"[^\W_]+|." if kind == "characters" else r"[^\W_]+|[+*#]|(?<=\d)\.(?=\d+$)(?<!\..+)|^-| "
    )
    if kind == "telephone":
        pieces = r"(?i)(?:ext\.?|x) ?(?=\d+$)|\d+|\p{L}+|[+*#]"
    spans: list[Span] = []
    for piece in regex.findall(pieces, text):
        if kind == "telephone" and re.match(r"(?i)(?:ext\.?|x) ?$", piece) and writing:
            spans += [PAUSE, Words(writing.marks["x"])]
        elif piece.isalnum():
            spans += [PAUSE] if spans and isinstance(spans[-1], Code) else []
            spans.append(Code((piece,)))
        elif piece == "-" and kind == "digits":
            spans.append(Sign("-"))
        elif piece != " ":
            spans.append(identifiers.mark(piece, writing) if writing else Words(piece))
    return tuple(spans)


def _value(kind: str, order: str, text: str, writing: Writing) -> Spans | None:
    if kind == "cardinal":
        if found := regex.fullmatch(rf"([-−+])?({writing.number}|\d{{1,3}}(?: \d{{3}})+)", text):
            amount = writing.amount(found[2])
            value = Number(Amount(amount.whole.lstrip("0") or "0", amount.decimals, amount.mark))
            return (Sign(found[1].replace("−", "-")), value) if found[1] else value
    elif kind == "ordinal":
        if found := regex.fullmatch(r"(\d++(?:[., ]\d{3})*+)\.?([\p{L}°]{0,4})", text):
            return Ordinal(re.sub(r"\D", "", found[1]), found[2])
    elif kind == "time":
        if found := _TIME.fullmatch(text):
            return calendar.time(found)
    elif kind == "date" and not _has_words(text):
        return _date(order.lower(), re.findall(r"\d+", text), writing)
    return None


def _date(order: str, figures: list[str], writing: Writing) -> Spans | None:
    """`order` is SSML's format, such as "dmy", or a pattern such as "yyyymmdd"."""
    fields = "".join(dict.fromkeys(re.findall("[dmy]", order)))
    if len(figures) == 1 and len(figures[0]) in (6, 8):
        fields, run = fields or "ymd", figures[0]
        widths = [len(run) - 2 * (len(fields) - 1) if each == "y" else 2 for each in fields]
        figures = [run[sum(widths[:at]) : sum(widths[: at + 1])] for at in range(len(widths))]
    if not figures or any(len(each) > 4 for each in figures):
        return None
    if not fields:
        if len(figures[0]) == 4:
            fields = "ymd"[: len(figures)]
        elif len(figures) == 2 and len(figures[1]) == 4:
            fields = "my"
        elif len(figures) in (2, 3):
            return calendar.date(int(figures[0]), int(figures[1]), "".join(figures[2:]), writing)
    if len(fields) != len(figures):
        return None
    given = dict(zip(fields, figures, strict=True))
    day, month, year = int(given.get("d", 0)), int(given.get("m", 0)), given.get("y", "")
    if ("d" in given and not 1 <= day <= 31) or ("m" in given and not 1 <= month <= 12):
        return None
    if month and not day and len(year) == 2:  # "September twenty seven" would be heard as a day
        year = str(datetime.strptime(year, "%y").year)
    return Date(day, month, year, writing.day_first) if day or month else Year(year)
