"""Writes out English prices, dates, times, phone numbers, units and addresses as they are said.

espeak reads "$4.50" as "dollar four point five zero", and ends a sentence at "Dr.". The rules run
in the order of this file, from the most specific. Each leaves words, which later rules pass over.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import TypeAlias

import regex

from antiphon_workers.text.english import lexicon
from antiphon_workers.text.english.numbers import cardinal, digits, ordinal, pair, year

Match: TypeAlias = regex.Match[str]
Reader: TypeAlias = Callable[[Match], str]

_RULES: list[tuple[regex.Pattern[str], Reader]] = []


def _any_of(words: Iterable[str]) -> str:
    return "(?:" + "|".join(map(regex.escape, sorted(words, key=len, reverse=True))) + ")"


_NUMBER = r"(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
_START = r"(?<![\w.])"
_YEAR = r"(?:1[1-9]|20)\d\d"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?\b"
_DOT = r"(?:\.(?!\W*$))?"  # an abbreviation's full stop, unless it is the sentence's too
_SHORT_MONTHS = _any_of([*(month[:3] for month in lexicon.MONTHS), "Sept"])
# In small letters or capitals these are more often other words, unless a year follows.
_AMBIGUOUS = r"(?:may|march|mar|august|dec|sep|MAY)\b"
_MONTH = (
    rf"\b(?!{_AMBIGUOUS}(?!\.?(?: \d\d?,?)? {_YEAR}\b))"
    rf"(?P<month>(?i:{_any_of(lexicon.MONTHS)}\b|{_SHORT_MONTHS}\b{_DOT}))"
)
_MERIDIEM = rf"(?i: ?(?P<half>[ap])(?:m\b|\.m\b{_DOT}))"
_CURRENCY = _any_of(lexicon.CURRENCIES)
_CODE = _any_of(lexicon.CURRENCY_CODES)
_UNIT = _any_of(lexicon.UNITS)


def spoken(text: str, day_first: bool) -> str:
    """`text` has single spaces only. `day_first` makes 3/4/2021 the third of April."""
    text = _NUMERIC_DATE.sub(lambda found: _name_month(found, day_first), text)
    for pattern, read in _RULES:
        text = pattern.sub(read, text)
    return text


_NUMERIC_DATE = regex.compile(
    rf"{_START}(?<![/-])(?:(?P<y>{_YEAR})([-/])(?P<a>\d\d?)\2(?P<b>\d\d?)(?:T(?=\d))?"
    rf"|(?P<a>\d\d?)(?:/(?P<b>\d\d?)/(?P<y>{_YEAR}|\d\d)|([-.])(?P<b>\d\d?)\5(?P<y>{_YEAR})))"
    r"(?:(?<=T)|(?![\w/-]))"
)


def _name_month(found: Match, day_first: bool) -> str:
    month, day = int(found["a"]), int(found["b"])
    if found.start("y") > found.start() and (month > 12 or (day_first and day <= 12)):
        month, day = day, month
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return found[0]
    name = lexicon.MONTHS[month - 1]
    date = f"{day} {name}" if day_first else f"{name} {day},"
    return f"{date} {year(found['y'])} "


def _rule(pattern: str) -> Callable[[Reader], Reader]:
    def register(read: Reader) -> Reader:
        _RULES.append((regex.compile(pattern), read))
        return read

    return register


def _replace(pattern: str, words: str) -> None:
    _rule(pattern)(lambda found: found.expand(words))


def _letters(letters: str) -> str:
    """With hyphens, espeak says the letters' names; alone, "A" is the article."""
    return "-".join(letter.upper() for letter in letters if letter.isalpha())


def _counted(written: str, noun: lexicon.Noun) -> str:
    return f"{cardinal(written)} {noun[written != '1']}"


@_rule(
    r"\b(?:[\w.+-]+@[\w-]+(?:\.[\w-]+)+"
    r"|(?:www(?:\.[\w-]+)+|(?:[\w-]+\.)+(?:com|org|net|edu|gov|io|ai|dev|app|info|co|uk|de))\b"
    r"(?::\d+)?(?:/[\w./~%+-]*[\w/]|/)?)"
)
def _internet_address(found: Match) -> str:
    names = {".": "dot", "/": "slash", "@": "at", "-": "dash", "_": "underscore", ":": "colon"}
    pieces = regex.findall(r"\d+|[^\W\d_]+|.", found[0].rstrip("/"))
    return " ".join(
        digits(piece) if piece.isdigit() else names.get(piece, piece) for piece in pieces
    )


@_rule(
    rf"{_START}(?:\+\d{{1,3}}(?:[ .-]?\(?\d{{1,4}}\)?){{2,6}}(?<=(?:\d\D{{0,2}}){{8}})"
    r"|(?:1[ .-]?)?(?:\(\d{3}\)[ -]?|\d{3}[ .-])\d{3}[ .-]\d{4}|\d{3}-\d\d-\d{4}"
    r"|[2-9]\d\d-(?!\d\d00)\d{4}|0\d{2,4}(?: \d{3,6}){1,2}|\d{4}(?:[ -]\d{4}){3})(?!\w)"
)
def _phone_number(found: Match) -> str:
    groups = ", ".join(map(digits, regex.findall(r"\d+", found[0])))
    return f"plus {groups}" if found[0].startswith("+") else groups


@_rule(rf"{_START}(v?)(\d+(?:\.\d+){{2,}})")
def _version_or_host(found: Match) -> str:
    return "version " * len(found[1]) + " dot ".join(map(cardinal, found[2].split(".")))


# With no full stop, these are known by the house number or the ordinal before them.
_rule(
    rf"(?<=(?:\d (?:\p{{Lu}}\w* ){{1,3}}|\d(?:st|nd|rd|th) ))({_any_of(lexicon.STREETS)})"
    r"(?=,|$| \p{Ll})"
)(lambda found: lexicon.STREETS[found[1]])


@_rule(
    r"(?<=\b(?:(?i:(?:card|account|number) ending(?: in| with)?)|(?:PIN|OTP|(?i:passcode|code))"
    r"(?::| is)?) )\d{3,}(?:-\d+)*(?![\w%]|[,.]\d| \p{Ll}+s\b(?<!\b(?:is|was|has|expires)))"
)
def _code(found: Match) -> str:
    return ", ".join(map(digits, found[0].split("-")))


_replace(r"(?i)(?<=\d(?::\d\d| ?[ap]\.?m\.?)) - (?=\d\d?(?::\d\d| ?[ap]\.?m\b))", " to ")
_replace(r"(?<=\d0s)[-–](?=\d+0s\b)", " to ")
# A dash between just two amounts is a range, and one before an amount is its sign.
_replace(
    rf"(?<![\w.:-])({_CURRENCY}?\d[\d,.:]*(?:%|(?i: ?[ap]m))?)(?:-| ?– ?)"
    rf"(?={_CURRENCY}?\d[\d,.:]*+(?!-[\d\p{{Lu}}]))",
    r"\1 to ",
)
_replace(rf"(?<![^\s(=])[-–](?={_CURRENCY}?\.?\d)", "minus ")


@_rule(rf"{_START}(?<!:)(?P<hour>2[0-3]|[01]?\d):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?"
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
        words.append(_letters(found["half"] + "m"))
    return " ".join(words) + " "


def _month(found: Match) -> str:
    return next(name for name in lexicon.MONTHS if name.startswith(found["month"][:3].title()))


@_rule(rf"{_MONTH} (?:the )?{_DAY}(?![.,:]\d| ?{_UNIT}(?!\w))(?: to (?P<last>[12]?\d|3[01])\b)?")
def _month_and_day(found: Match) -> str:
    last = f" to {ordinal(found['last'])}" if found["last"] else ""
    return f"{_month(found)} {ordinal(found['day'])}{last}"


@_rule(rf"(?P<the>\b[Tt]he )?{_START}{_DAY} (?:of )?{_MONTH}")
def _day_and_month(found: Match) -> str:
    return f"{found['the'] or 'the '}{ordinal(found['day'])} of {_month(found)}"


_rule(rf"{_MONTH}(?= {_YEAR}\b)")(_month)


@_rule(rf"\b(?P<code>{_CODE}) ?(?P<amount>{_NUMBER})")
@_rule(rf"(?:{_CURRENCY}|{_START})(?P<amount>{_NUMBER}) ?(?P<code>{_CODE}\b|[€£](?! ?\d))")
def _symbol_first(found: Match) -> str:
    return lexicon.CURRENCY_CODES.get(found["code"], found["code"]) + found["amount"]


@_rule(
    rf"(?P<symbol>{_CURRENCY}) ?(?P<amount>{_NUMBER})(?: to (?P=symbol)?(?P<upper>{_NUMBER}))?"
    rf"(?i: (?P<scale>thousand|[mb]illion|trillion)\b|(?P<scale>{_any_of(lexicon.SCALES)})\b)?"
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
    return f" per {lexicon.UNITS.get(found['per'], [found['per']])[0]}" if found["per"] else ""


@_rule(rf"'?\b({_YEAR}|[1-9]0)(?<=0)'?s\b")
def _decade(found: Match) -> str:
    return regex.sub(r"y$", "ie", year(found[1])) + "s"


_VULGAR = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4", "⅛": "1/8"}
_rule(_any_of(_VULGAR))(lambda found: f" {_VULGAR[found[0]]}")
_replace(r"\b24/7\b(?!/)", "24 7")


@_rule(
    rf"{_START}(?<!/)(?:(?P<whole>\d+) +)?(?P<top>[1-9]\d?)/(?P<bottom>[1-9]\d?|100)(?![\w/]|\.\d)"
    rf"(?: (?P<unit>{_UNIT})(?!\w))?"
)
def _fraction(found: Match) -> str:
    top, bottom = found["top"], found["bottom"]
    if int(top) >= int(bottom):
        return found[0].replace("/", " over ")
    names = {"2": ("half", "halves"), "4": _plural("quarter"), "100": _plural("hundredth")}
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


@_rule(
    rf"{_START}(?P<amount>{_NUMBER}) ?(?P<unit>{_UNIT})(?P<power>[²³]|(?<=m)[23])?"
    r"(?:/(?P<per>\p{L}+))?(?![\w'-])(?:\.(?= \p{Ll}))?"
)
def _measure(found: Match) -> str:
    power = {"²": "square ", "2": "square ", "³": "cubic ", "3": "cubic "}.get(found["power"], "")
    singular, plural = lexicon.UNITS[found["unit"]]
    return _counted(found["amount"], (power + singular, power + plural)) + _per(found)


_rule(rf"{_START}(\d[\d,]*)(?i:st|nd|rd|th)\b")(lambda found: ordinal(found[1]))
_rule(rf"(?i)\b({_any_of(lexicon.LABELS)})\. ?(?=\d)")(
    lambda found: f"{lexicon.LABELS[found[1].casefold()]} "
)
_rule(r"(?i)(?<=\b(?:call|dial) )\d{3}\b(?![,.]?\d)")(lambda found: digits(found[0]))
_replace(r"(?<=\d):(?=\d)", " to ")
_replace(r"(?<=\w)²", " squared")
_replace(r"(?<=\w)³", " cubed")
_replace(r"(?:#|(?<!\w)# )(?=\d)", "number ")
_replace(r"~(?= ?\d)", "about ")
_replace(r"(?<=\d) ?[x×] ?(?=\d)(?<!\b0x)", " times ")
_replace(r"(?<=\d) ?(?=[+=÷])|(?<=[+=÷])(?=\d)", " ")
_replace(r" <(?= |\d)", " less than ")
_replace(r" >(?= |\d)", " greater than ")


@_rule(rf"(?<!\d|\p{{L}}-?(?=\d{{4}}))(?P<year>{_YEAR})(?![.,]?\d|\p{{L}})|{_NUMBER}")
def _number(found: Match) -> str:
    before, after = found.string[: found.start()][-1:], found.string[found.end() :][:1]
    if found["year"]:
        words = year(found[0])
    # Amounts this long are written with commas. Without, they are order numbers and post codes.
    elif found[0].isdigit() and len(found[0]) > 4 and not found[0].endswith("000"):
        words = digits(found[0])
    else:
        words = cardinal(found[0])
    return " " * before.isalpha() + words + " " * after.isalpha()


@_rule(r"\b(?:(?P<name>\p{Lu}\p{Ll}+) )?(?P<numeral>(?=[IVX]{2})X{0,3}(?:IX|IV|V?I{0,3}))\b")
def _roman_numeral(found: Match) -> str:
    """espeak would say "Henry Roman eight"."""
    values = [{"I": 1, "V": 5, "X": 10}[letter] for letter in found["numeral"]]
    value = str(sum(-this if this < next_ else this for this, next_ in pairwise([*values, 0])))
    if found["name"] in lexicon.REGNAL_NAMES:
        return f"{found['name']} the {ordinal(value)}"
    if found["name"] and found["name"] not in ("An", "The"):
        return f"{found['name']} {cardinal(value)}"
    return found[0].replace("IV", "I-V") if value == "4" else cardinal(value)


# "St." and "Dr." are titles before a name, unless they follow one: "Elm St. Monday".
_rule(rf"\b(?!(?<=\S \p{{Lu}}\w+ )(?:St|Dr))({_any_of(lexicon.TITLES)})\.? (?=\p{{Lu}})")(
    lambda found: f"{lexicon.TITLES[found[1]]} "
)
_rule(rf"\b({_any_of(lexicon.ABBREVIATIONS)})(?=\.){_DOT}")(
    lambda found: lexicon.ABBREVIATIONS[found[1]]
)
_rule(rf"{_START}((?:\p{{L}}\.)+\p{{L}})\b{_DOT}")(lambda found: _letters(found[1]))
_replace(rf"{_START}(?<!-)(\p{{Lu}})\. (?=\p{{Lu}})", r"\1-")  # initials
