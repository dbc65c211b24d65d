"""English: the order of its finders, and its words for each kind of span."""

import re
from collections.abc import Iterator

from antiphon_workers.text.languages.english_nouns import CURRENCIES, SCALES, UNITS
from antiphon_workers.text.languages.figures import Figures, Noun
from antiphon_workers.text.languages.numerals import Numerals
from antiphon_workers.text.languages.sign_names import name
from antiphon_workers.text.spans import calendar, identifiers, quantities, signs
from antiphon_workers.text.spans.english import (
    abbreviations,
    capitals,
    letters,
    lexicon,
    numbers,
    shorthand,
)
from antiphon_workers.text.spans.kinds import (
    Amount,
    Date,
    Fraction,
    Measure,
    Money,
    Number,
    Ordinal,
    Span,
    Time,
    Words,
    Year,
)
from antiphon_workers.text.spans.scanning import Finder, finder
from antiphon_workers.text.spans.writing import Writing

_NUMERALS = Numerals("en")
_NUMBER = (
    r"(?:[1-9]\d{0,2}(?:\.\d{3})++,\d\d(?!\d)"
    r"|(?:\d{1,3}(?:,\d{3})++(?!\d)|[1-9]\d?(?:,\d\d){1,4},\d{3}(?!,?\d)"  # India's "1,00,000"
    # With other digits, spaces more often part a telephone's number.
    r"|(?<!\d )(?:[1-9]\d{0,2}(?: \d{3}){0,3} 000|[1-9]\d?(?: \d{3}){2,4}"
    r"|(?<=\p{Sc})[1-9]\d{0,2} \d{3})(?![ ,]?\d)"
    r"|\d++)(?:\.\d++)?|(?<![\w.])\.\d++)"
)
_SCALE = (
    r"(?i: (?:thousand|[mb]illion|trillion|lakhs?|crores?)\b|(?:[kmbt]|[bm]n|mm)\b"
    r"|(?-i: (?:[KMBbm]|[bm]n|MM|mil)(?![\w&'’²³/-]|\.\w)))"
)
_MARKS = {".": "dot", "/": "slash", "@": "at", "-": "dash", "_": "underscore", ":": "colon"}
_MARKS |= {"~": "tilde", ",": "comma", "!": "exclamation mark", "?": "question mark"}
_MARKS |= {
    "&": "ampersand",
    "$": "dollar sign",
    "'": "apostrophe",
    "v": "version",
    "x": "extension",
}
_MONTHS = {
    written.lower(): month
    for month, full in enumerate(lexicon.MONTHS, 1)
    for written in (full, full[:3], "Sept" if month == 9 else full)
}
_PARTS = {"2": ("half", "halves"), "4": ("quarter", "quarters")}
_PARTS |= {"100": ("hundredth", "hundredths"), "1000": ("thousandth", "thousandths")}


class English(Figures):
    writing: Writing

    def __init__(self, *, day_first: bool) -> None:
        super().__init__("en")
        self.writing = Writing(
            numbers.CUES, _NUMBER, ".", day_first, _MONTHS, UNITS, CURRENCIES, _SCALE, _MARKS
        )

    def finders(self) -> Iterator[Finder]:
        writing = self.writing
        yield from identifiers.addresses(writing)
        yield from shorthand.FINDERS
        yield from identifiers.labelled(writing)
        yield from signs.operators(writing)
        yield from identifiers.shaped(writing)
        yield letters.SEATS
        yield from numbers.idioms(writing)
        yield from calendar.dates(writing)
        yield from calendar.times()
        yield from numbers.named_dates(writing)
        yield from quantities.money(writing)
        yield from quantities.dotted(writing)
        yield from quantities.fractions(writing)
        yield from quantities.measures(writing)
        yield from identifiers.hyphenated(writing, capitals.is_word)
        yield from numbers.ordinals()
        yield from identifiers.mixed(capitals.is_word)
        yield from numbers.plain(writing)
        yield from quantities.ratios()
        yield from abbreviations.FINDERS
        yield from letters.FINDERS
        yield finder("[²³]", lambda found: Words("squared" if found[0] == "²" else "cubed"))

    def say(self, span: Span, before: str) -> list[str]:
        match span:
            case Number(amount):
                return [_cardinal(amount)]
            case Ordinal(digits):
                return [_ordinal(digits)]
            case Year(digits, decade):
                return [_plural(_year(digits)) if decade else _year(digits)]
            case Fraction():
                return _fraction(span)
            case Measure(amount, unit, scale, per):
                noun = _before_noun(UNITS.get(unit, ("", "")), before)
                return [*_counted(amount, noun, scale), *_per(per)]
            case Money():
                return _money(span, before)
            case Date():
                return _date(span)
            case Time():
                return _time(span)
        return super().say(span, before)

    def character(self, character: str) -> str:
        return _spell(character) if character.isdecimal() else super().character(character)


def _spell(digits: str, form: str = "cardinal") -> str:
    return _NUMERALS.words(digits, form).replace("-", " ")


def _cardinal(amount: Amount) -> str:
    whole = _spell(amount.whole) if amount.whole else ""
    return (
        f"{whole} point {_NUMERALS.digits(amount.decimals)}".lstrip() if amount.decimals else whole
    )


def _ordinal(digits: str) -> str:
    return _spell(digits.lstrip("0") or "0", "ordinal")


def _year(digits: str) -> str:
    """Two digits are said as minutes are: "05" is "oh five"."""
    if len(digits) == 2 and digits.startswith("0"):
        return _NUMERALS.digits(digits).replace("zero", "oh")
    return _spell(digits, "numbering-year")


def _plural(words: str) -> str:
    return re.sub("y$", "ie", words) + ("es" if words.endswith("x") else "s")


def _counted(amount: Amount, noun: Noun, scale: str = "") -> list[str]:
    if scale:
        return [_cardinal(amount), SCALES.get(scale.lower(), scale.lower()), noun[1]]
    return [_cardinal(amount), noun[amount != Amount("1")]]


def _per(units: tuple[str, ...]) -> list[str]:
    return [f"per {UNITS.get(unit, [shorthand.PERIODS.get(unit, unit)])[0]}" for unit in units]


def _before_noun(noun: Noun, before: str) -> Noun:
    """After an article, an amount describes what follows: "a ten foot ladder"."""
    return (noun[0], noun[0]) if re.search(r"(?:\ban?|(?:^|[.!?] )An?) $", before) else noun


def _money(money: Money, before: str) -> list[str]:
    amount, sign_name = money.amount, name(money.currency, "en") if len(money.currency) == 1 else ""
    unit, hundredth = CURRENCIES.get(money.currency, ((sign_name, sign_name), None))
    unit = _before_noun((money.name, money.name) if money.name else unit, before)
    hundredth = hundredth and _before_noun(hundredth, before)
    if money.scale or hundredth is None or len(amount.decimals) > 2:
        parts = _counted(amount, unit, money.scale)
    else:
        whole, cents = amount.whole.lstrip("0"), amount.decimals.ljust(2, "0").lstrip("0")
        parts = _counted(Amount(whole or "0"), unit) if whole or not cents else []
        if cents:
            parts += ["and"] * bool(parts) + _counted(Amount(cents), hundredth)
    return [parts[0], " ".join([*parts[1:], *_per(money.per)])]


def _fraction(fraction: Fraction) -> list[str]:
    top, bottom, whole = fraction.top, fraction.bottom, fraction.whole
    if int(top) >= int(bottom):
        words = "and " * bool(whole) + f"{_spell(top)} over {_spell(bottom)}"
    else:
        part = _PARTS.get(bottom) or (_ordinal(bottom), f"{_ordinal(bottom)}s")
        words = " ".join(_counted(Amount(top), part))
        words = f"and {re.sub('^one (?!e)', 'a ', words)}" if whole else words
    unit = UNITS[fraction.unit][bool(whole) or int(top) > int(bottom)] if fraction.unit else ""
    return [_spell(whole) if whole else "", words, unit]


def _date(date: Date) -> list[str]:
    day = _ordinal(str(date.day)) if date.day else ""
    month = lexicon.MONTHS[date.month - 1] if date.month else ""
    year = _year(date.year) if date.year else ""
    if day and (date.day_first or not month):
        return [f"the {day}", month and f"of {month}", year]
    return [month, f"{day}," if day and year else day, year]


def _time(time: Time) -> list[str]:
    if time == Time(0):
        return ["midnight"]
    words = [_spell(str(time.hour))]
    if time.minute:
        words.append(_year(f"{time.minute:02}"))
    elif not time.half:
        words.append("o'clock" if 1 <= time.hour <= 12 else "hundred")
    if time.second:
        words += ["and", *_counted(time.second, UNITS["s"])]
    return [" ".join(words), "-".join(time.half.upper())]
