"""Writes out English prices, dates, times, phone numbers, units and addresses as they are said.

espeak reads "$4.50" as "dollar four point five zero", and ends a sentence at "Dr.". The rules run
in the order of this file, from the most specific. Each leaves words, which later rules pass over.
"""

import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import TypeAlias

import regex

from antiphon_workers.text import signs
from antiphon_workers.text.english import capitals, letters, lexicon, shorthand
from antiphon_workers.text.english.letters import spelt
from antiphon_workers.text.english.numbers import cardinal, digits, ordinal, pair, year
from antiphon_workers.text.rewriting import SINGLE_SPACES, Match, Rule, any_of, table

Reader: TypeAlias = Callable[[Match], str]

_RULES: list[Rule] = []

_NUMBER = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
_START = r"(?<![\w.])"
_YEAR = r"(?:1[1-9]|20)\d\d"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])(?i:st|nd|rd|th)?\b"
_DOT = r"(?:\.(?!\W*$))?"  # an abbreviation's full stop, unless it is the sentence's too
_SHORT_MONTHS = any_of([*(month[:3] for month in lexicon.MONTHS), "Sept"])
# In small letters or capitals these are more often other words, unless a year follows.
_AMBIGUOUS = r"(?:may|march|mar|august|dec|sep|MAY)\b"
_MONTH = (
    rf"\b(?!{_AMBIGUOUS}(?!\.?(?: \d\d?,?)? {_YEAR}\b))"
    rf"(?P<month>(?i:{any_of(lexicon.MONTHS)}\b|{_SHORT_MONTHS}\b{_DOT}))"
)
_MERIDIEM = rf"(?i: ?(?P<half>[ap])(?:m\b|\.m\b{_DOT}))"
_CURRENCY = any_of(lexicon.CURRENCIES)
_CODE = any_of(lexicon.CURRENCY_CODES)
_UNIT = any_of(lexicon.UNITS)


@cache
def rules(day_first: bool) -> tuple[Rule, ...]:
    """For a cleaned text. `day_first` makes 3/4/2021 the third of April."""
    first = table(
        (r"(?![0-9])\p{Nd}", lambda found: str(unicodedata.digit(found[0]))),
        ("⁄", "/"),
        (_GROUPED, lambda found: f"{int(regex.sub(r'[ ,]', '', found[0])):,}"),
        (r"(?<![\d.,])(\d{1,3}(?:\.\d{3})++),(\d\d)(?!\d)", _decimal_comma),
        (_EXPIRY, lambda found: f"{cardinal(found[1])}, {year(found[2])}"),
        (_IBAN, _iban),
        (rf"(?!{_CURRENCY})(\p{{Sc}}) ?({_NUMBER})", r"\2 \1"),
        (_INTERNET_ADDRESS, _internet_address),
        (rf"(?<=[-/\p{{L}}]{_YEAR}) ?– ?(?=[\w/-]{{4,13}}{_YEAR}\b)", " to "),  # two whole dates
        (_AFTER_DATE, ", "),
        (_NUMERIC_DATE, lambda found: _name_month(found, day_first)),
        (_SHORT_DATE, lambda found: _name_month(found, day_first)),
        (_JOINED_DATE, _part_date),
        (r"(?<=\d ?)º(?= ?[CF]\b)", "°"),  # Many keyboards have only the ordinal's mark.
    )
    return (*first, *shorthand.RULES, *signs.operators("en"), *letters.EARLY, *_RULES)


_NUMERIC_DATE = (
    rf"{_START}(?<![/-])(?:(?P<y>{_YEAR})([-/])(?P<a>\d\d?)\2(?P<b>\d\d?)(?:T(?=\d))?"
    rf"|(?P<a>\d\d?)(?:/(?P<b>\d\d?)/(?P<y>{_YEAR}|\d\d)|([-.])(?P<b>\d\d?)\5(?P<y>{_YEAR})))"
    r"(?:(?<=T)|(?![\w/-]))"
)
# With no year, a date looks like a fraction. The word before it tells them apart.
_SHORT_DATE = (
    rf"(?<=\b(?i:on|due|until|dated|since|{any_of(lexicon.DAYS)},?) )(?P<a>\d\d?)/(?P<b>\d\d?)"
    rf"(?![\w/]|[.,]\d| (?:of|{_UNIT}|tab(?:let)?s?|cups?|inch|dose|tank)\b)(?<!24/7)(?P<y>)"
)
# The year of "1/15/20 5 mg" would run into the dose.
_AFTER_DATE = rf"(?<=(?<![\w/+-])(?:(?:\d\d?|\p{{L}}{{3,9}})[-/]){{2}}(?:{_YEAR}|\d\d)) (?=\d)"
# As records have them: "15-Jan-2020", "Jan-15-20" and "15JAN2020".
_JOINED_MONTH = rf"(?P<month>(?i:{any_of(lexicon.MONTHS)}|{_SHORT_MONTHS}))"
_JOINED_DATE = (
    rf"{_START}(?<![/-])(?:{_DAY}[-/]{_JOINED_MONTH}[-/](?P<y>{_YEAR}|\d\d)"
    rf"|{_JOINED_MONTH}-{_DAY}-(?P<y>{_YEAR}|\d\d)"
    rf"|(?P<day>3[01]|[12]\d|0?[1-9]){_JOINED_MONTH}(?P<y>{_YEAR}))(?![\w/-])"
)


# "1 000 000" and India's "1,00,000". With other digits, spaces more often part a phone number.
_GROUPED = (
    r"(?<![\w.,+]|\d |\b(?i:call|dial|phone|tel|number)(?:\W| is| us \w\w)? )"
    r"[1-9](?:\d{0,2}(?: \d{3}){0,3} 000|\d?(?:,\d\d){1,4},\d{3})(?![ ,]?\d)"
)
# This may be a month and a year or a month and a day, so neither is named.
_EXPIRY = (
    r"(?<=\b(?i:exp\.?|expires|expiry|expiration|valid thru|valid through)(?: date)?(?::| is)? )"
    rf"(0[1-9]|1[0-2]|[1-9])/({_YEAR}|\d\d)(?![\w/])"
)
_IBAN = r"\b[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,6} (?=[A-Z]{0,3}\d)[A-Z\d]{1,4}\b"


def _decimal_comma(found: Match) -> str:
    return f"{found[1].replace('.', ',')}.{found[2]}"


def _iban(found: Match) -> str:
    return ", ".join(" ".join(digits(each) or each for each in part) for part in found[0].split())


def _name_month(found: Match, day_first: bool) -> str:
    month, day = int(found["a"]), int(found["b"])
    if found.start("y") > found.start() and (month > 12 or (day_first and day <= 12)):
        month, day = day, month
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return found[0]
    name = lexicon.MONTHS[month - 1]
    if not found["y"]:
        return f"{day} {name}" if day_first else f"{name} {day}"
    date = f"{day} {name}" if day_first else f"{name} {day},"
    return f"{date} {year(found['y'])} "


def _part_date(found: Match) -> str:
    day, month = found["day"], _month(found)
    date = f"{day} {month}" if found.start("day") == found.start() else f"{month} {day},"
    return f"{date} {year(found['y'])}"


def _rule(pattern: str) -> Callable[[Reader], Reader]:
    def register(read: Reader) -> Reader:
        _RULES.append((regex.compile(pattern), read))
        return read

    return register


def _replace(pattern: str, words: str) -> None:
    _RULES.append((regex.compile(pattern), words))


def _counted(written: str, noun: lexicon.Noun) -> str:
    return f"{cardinal(written)} {noun[written != '1']}"


_INTERNET_ADDRESS = (
    r"\b(?:[\w.+-]{1,64}+@[\w-]++(?:\.[\w-]+)+|(?:www(?:\.[\w-]+)+"
    r"|(?:[\w-]{1,63}+\.){1,8}(?:com|org|net|edu|gov|io|ai|dev|app|info|co|uk|de))\b"
    r"(?::\d+)?(?:/[\w./~%+-]*[\w/]|/)?)"
)


def _internet_address(found: Match) -> str:
    names = {".": "dot", "/": "slash", "@": "at", "-": "dash", "_": "underscore", ":": "colon"}
    names |= {"~": "tilde"}
    pieces = regex.findall(r"\d+|[^\W\d_]+|.", found[0].rstrip("/"))
    return " ".join(
        digits(piece) if piece.isdigit() else names.get(piece, piece) for piece in pieces
    )


@_rule(
    rf"{_START}(?:\+\d{{1,3}}(?:[ .-]?\(?\d{{1,4}}\)?){{2,6}}(?<=(?:\d\D{{0,2}}){{8}})"
    r"|(?:1[ .-]?)?(?:\(\d{3}\)[ -]?|\d{3}[ .-])\d{3}[ .-]\d{4}|\d{3}-\d\d-\d{4}"
    r"|\d{5}-\d{4}"
    r"|[2-9]\d\d-(?!\d\d00)\d{4}|0\d{2,4}(?: \d{3,6}){1,2}|\d{4}(?:[ -]\d{4}){3})(?!\w)"
)
def _phone_number(found: Match) -> str:
    groups = ", ".join(map(digits, regex.findall(r"\d+", found[0])))
    return f"plus {groups}" if found[0].startswith("+") else groups


@_rule(rf"{_START}(v?)(\d+(?:\.\d+){{2,}})")
def _version_or_host(found: Match) -> str:
    return "version " * len(found[1]) + " dot ".join(map(cardinal, found[2].split(".")))


# With no full stop, these are known by the house number or the ordinal before them. In
# another letter case, those of two letters are as often something else: "40 MG SQ".
_rule(
    rf"(?<=(?:\d (?:\p{{Lu}}\w* ){{1,3}}|\d(?:st|nd|rd|th) ))"
    rf"(?:(?P<street>{any_of(lexicon.STREETS)})(?=,|$| \p{{Ll}})"
    rf"|(?P<street>(?i:{any_of(s for s in lexicon.STREETS if len(s) > 2)}))(?=,|\.?$))"
)(lambda found: lexicon.STREETS[found["street"].title()])


@_rule(
    r"(?<=\b(?:(?i:(?:card|account|number) ending(?: in| with)?"
    r"|(?<!(?:year|quarter|month|period) )ending in)|"
    r"(?:PIN|OTP|(?i:passcode|code))"
    r"(?::| is)?) )\d{3,}(?:-\d+)*(?![\w%]|[,.]\d| \p{Ll}+s\b(?<!\b(?:is|was|has|expires)))"
)
def _code(found: Match) -> str:
    return ", ".join(map(digits, found[0].split("-")))


_replace(r"(?i)(?<=\d(?::\d\d| ?[ap]\.?m\.?)) - (?=\d\d?(?::\d\d| ?[ap]\.?m\b))", " to ")
_replace(r"(?<=\d0s)[-–](?=\d+0s\b)", " to ")
_replace(r"(?<![\w./-])(\d+)-(?=[1-9]/[1-9]\d?\b(?!/))", r"\1 ")  # "1-1/2"
_replace(r"(?<=\b\d/\d\d?) ?[-–] ?(?=\d)", " to ")
_replace(rf"(?<=\d ?({_UNIT}))(?: ?– ?|-| - )(?=\d[\d,.]{{0,12}} ?\1(?!\w))", " to ")
# A dash between just two amounts is a range.
_replace(
    rf"(?<![\w.:-])({_CURRENCY}?\d[\d,.:]*(?:%|(?i: ?[ap]m))?)(?:-| ?– ?)"
    rf"(?={_CURRENCY}?\d[\d,.:]*+(?!-[\d\p{{Lu}}]))",
    r"\1 to ",
)


@_rule(rf"{_START}(?<!:)(?P<hour>2[0-3]|24(?=:00)|[01]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
       rf"(?![\d:]){_MERIDIEM}?")  # fmt: skip
@_rule(rf"{_START}(?<!:)(?P<hour>1[0-2]|0?[1-9])(?:\.(?P<minute>[0-5]\d))?{_MERIDIEM}")
def _time(found: Match) -> str:
    hour, minute = int(found["hour"]), found["minute"] or "00"
    if found[0] == "00:00":
        return "midnight"
    words = [cardinal(str(hour))]
    if minute != "00":
        words.append(pair(minute))
    elif not found["half"]:
        words.append("o'clock" if 1 <= hour <= 12 else "hundred")
    if second := int(found.groupdict().get("second") or 0):
        words.append(f"and {_counted(str(second), lexicon.UNITS['s'])}")
    if found["half"]:
        words.append(spelt(found["half"] + "m"))
    return " ".join(words) + " "


def _month(found: Match) -> str:
    return next(name for name in lexicon.MONTHS if name.startswith(found["month"][:3].title()))


@_rule(rf"{_MONTH} (?:the )?{_DAY}(?![.,:]\d| ?{_UNIT}(?!\w))(?: to (?P<last>[12]?\d|3[01])\b)?")
def _month_and_day(found: Match) -> str:
    last = f" to {ordinal(found['last'])}" if found["last"] else ""
    return f"{_month(found)} {ordinal(found['day'])}{last}"


@_rule(rf"(?P<the>\b[Tt]he )?{_START}(?<!/){_DAY} (?:of )?{_MONTH}")
def _day_and_month(found: Match) -> str:
    return f"{found['the'] or 'the '}{ordinal(found['day'])} of {_month(found)}"


_rule(rf"{_MONTH}(?= {_YEAR}\b)")(_month)


@_rule(rf"\b(?P<code>{_CODE}) ?(?P<amount>{_NUMBER})")
@_rule(rf"(?:{_CURRENCY}|{_START})(?P<amount>{_NUMBER}) ?(?P<code>{_CODE}\b|[€£](?! ?\d))")
def _symbol_first(found: Match) -> str:
    return lexicon.CURRENCY_CODES.get(found["code"], found["code"]) + found["amount"]


_replace(rf"(?<={_CURRENCY}[\d.,]+)(?: (?=(?:[KMB]|bn)(?![\w&'’-]))|M(?=M\b))", "")


@_rule(
    rf"(?P<symbol>{_CURRENCY}) ?(?P<amount>{_NUMBER})(?: to (?P=symbol)?(?P<upper>{_NUMBER}))?"
    rf"(?i: (?P<scale>thousand|[mb]illion|trillion)\b|(?P<scale>{any_of(lexicon.SCALES)})\b)?"
    r"(?:/(?P<per>\p{L}+))?"
)
def _price(found: Match) -> str:
    unit, hundredth = lexicon.CURRENCIES[found["symbol"]]
    amounts = [amount for amount in (found["amount"], found["upper"]) if amount]
    if scale := (found["scale"] or "").lower():
        words = (
            f"{' to '.join(map(cardinal, amounts))} {lexicon.SCALES.get(scale, scale)} {unit[1]}"
        )
    else:
        words = " to ".join(_money(amount, unit, hundredth) for amount in amounts)
    return f" {words}{_per(found)} "


def _money(amount: str, unit: lexicon.Noun, hundredth: lexicon.Noun | None) -> str:
    whole, _, decimals = amount.partition(".")
    if hundredth is None or len(decimals) > 2:
        return _counted(amount, unit)
    cents = decimals.ljust(2, "0").lstrip("0")
    words = [_counted(whole or "0", unit)] if whole.strip("0") or not cents else []
    return " and ".join([*words, _counted(cents, hundredth)] if cents else words)


def _per(found: Match) -> str:
    return "".join(f" per {lexicon.UNITS.get(per, [per])[0]}" for per in found.captures("per"))


@_rule(rf"'?\b({_YEAR}|[1-9]0)(?<=0)'?s\b")
def _decade(found: Match) -> str:
    return regex.sub(r"y$", "ie", year(found[1])) + "s"


_replace(r"\b24/7\b(?!/)", "24 7")
_replace(r"\b50/50\b(?!/)", "50 50")
_RATED = r"\b(?i:rated|rating|scored?|pain)\b[\p{L} :]{1,12}"
_replace(rf"(?<={_RATED}[\d.]{{1,4}})/(?=(?:5|10+)\b)", " out of ")
_replace(r"(?<=\d)/(?=(?:5|10) stars\b)", " out of ")
_replace(r"(?<=(?<![\w/.])[12]\d\d)/(?=1?\d\d(?![\d/]))", " over ")  # blood pressure


@_rule(
    rf"{_START}(?<!/)(?:(?P<whole>\d+) +)?(?P<top>[1-9]\d?)/(?P<bottom>[1-9]\d?|1000?)"
    rf"(?i:st|nd|rds?|ths?)?(?: ?(?P<unit>{_UNIT})(?!\w)|(?![\w/]|\.\d))"
)
def _fraction(found: Match) -> str:
    top, bottom = found["top"], found["bottom"]
    if int(top) >= int(bottom):
        return found[0].replace("/", " over ")
    names = {"2": ("half", "halves"), "4": _plural("quarter"), "100": _plural("hundredth")}
    names["1000"] = _plural("thousandth")
    words = _counted(top, names.get(bottom) or _plural(ordinal(bottom)))
    if found["whole"]:
        words = f"{cardinal(found['whole'])} and {regex.sub('^one (?!e)', 'a ', words)}"
    if found["unit"]:
        words += f" {lexicon.UNITS[found['unit']][bool(found['whole'])]}"
    return words


def _plural(word: str) -> lexicon.Noun:
    return word, f"{word}s"


_rule(rf"(?<=\d (?:thousand|[mb]illion) )(?!s\b){_UNIT}(?![\w'-])")(
    lambda found: lexicon.UNITS[found[0]][1]
)
_replace(r"""\b(\d)' ?(\d\d?)(?:"|''|”)""", r"\1 foot \2")
_replace(r"(?<=\d ?)° (?=[CF]\b)", "°")
_replace(r"(?<=°[CF])/(?=\d[\d.]{0,6} ?°)", " or ")
_replace(rf"(?<=\d ?{_UNIT})/(?=\d[\d.]{{0,6}} ?{_UNIT}(?!\w))", " per ")  # "250 mg/5 mL"
_rule(rf"(?<=(?<![\w/.,])\d[\d.,]{{0,12}})/(?=\p{{L}}{{2}})(?P<per>{_UNIT})(?![\w/])")(_per)


@_rule(
    rf"{_START}(?P<amount>{_NUMBER}) ?(?P<unit>{_UNIT})(?P<power>[²³]|(?<=m)[23])?"
    r"(?:/(?P<per>\p{L}+))*(?![\w'-])(?:\.(?= \p{Ll}))?"
)
def _measure(found: Match) -> str:
    power = {"²": "square ", "2": "square ", "³": "cubic ", "3": "cubic "}.get(found["power"], "")
    singular, plural = lexicon.UNITS[found["unit"]]
    return _counted(found["amount"], (power + singular, power + plural)) + _per(found)


_rule(rf"{_START}(\d[\d,]*)(?i:st|nd|rd|th)\b")(lambda found: ordinal(found[1]))
# This "no" is an answer, and what follows is another sentence.
_replace(r"(?<=\b(?:said|says?|answer is|yes or) no)\. (?=\d)", "; ")
_rule(rf"(?i)\b({any_of(lexicon.LABELS)})\. ?(?=\d)")(
    lambda found: f"{lexicon.LABELS[found[1].casefold()]} "
)
_rule(r"(?i)(?<=\b(?:call|dial) )\d{3}\b(?![,.]?\d)")(lambda found: digits(found[0]))
_replace(r"(?<=\d):(?=\d)", " to ")
_replace("²", " squared")
_replace("³", " cubed")
_RULES += letters.CODES


@_rule(rf"(?<!\d|\p{{L}}-?(?=\d{{4}}))(?P<year>{_YEAR})(?![.,]?\d|\p{{L}})|{_NUMBER}")
def _number(found: Match) -> str:
    before, after = (
        found.string[found.start() - 1 : found.start()],
        found.string[found.end() : found.end() + 1],
    )
    if found["year"]:
        words = year(found[0])
    # Amounts this long are written with commas. Without, they are order numbers and post codes.
    elif found[0].isdigit() and len(found[0]) > 4 and not found[0].endswith("000"):
        words = digits(found[0])
    else:
        words = cardinal(found[0])
    return " " * before.isalpha() + words + " " * after.isalpha()


_COUNTED = regex.compile(
    rf"(?i)(?<=\b(?:{any_of(lexicon.LETTERED)}|act|article|book|bowl|chapter|class|episode|level"
    r"|phase|schedule|stage|tier|title|volume|war) )"
)


@_rule(r"\b(?:(?P<name>\p{Lu}\p{Ll}+) )?(?P<numeral>(?=[IVX]{2})X{0,3}(?:IX|IV|V?I{0,3}))(?!\w)")
def _roman_numeral(found: Match) -> str:
    """espeak would say "Henry Roman eight"."""
    values = [{"I": 1, "V": 5, "X": 10}[letter] for letter in found["numeral"]]
    value = str(sum(-this if this < next_ else this for this, next_ in pairwise([*values, 0])))
    if found["name"] in lexicon.REGNAL_NAMES:
        return f"{found['name']} the {ordinal(value)}"
    # Unless a word before it takes a number, "IV" is the drip and "XX" is a blank.
    if found["numeral"] in ("IV", "XX", "XXX") and not _COUNTED.match(
        found.string, found.start("numeral")
    ):
        return found[0].replace(found["numeral"], spelt(found["numeral"]))
    return f"{found['name']} {cardinal(value)}" if found["name"] else cardinal(value)


# "St." and "Dr." are titles before a name, unless they follow one: "Elm St. Monday".
_rule(rf"\b(?!(?<=\S \p{{Lu}}\w+ )(?:St|Dr))({any_of(lexicon.TITLES)})\.? (?=\p{{Lu}})")(
    lambda found: f"{lexicon.TITLES[found[1]]} "
)
_rule(rf"\b({any_of(lexicon.ABBREVIATIONS)})(?=\.){_DOT}")(
    lambda found: lexicon.ABBREVIATIONS[found[1]]
)
_rule(rf"{_START}((?:\p{{L}}\.)+\p{{L}})\b{_DOT}")(lambda found: spelt(found[1]))
_RULES += (*SINGLE_SPACES, *capitals.RULES, *letters.NAMES)
