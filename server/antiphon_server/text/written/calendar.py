"""Finds times, the days and years of dates, and ordinals."""

import re

from antiphon_server.text.written.lexicon import (
    CUE_WORDS,
    MONTHS,
    ORDINALS,
    PLURALS,
    STRING_CUES,
    WEEKDAYS,
    listed,
    with_suffix,
)
from antiphon_server.text.written.numbers import Piece, cardinal, digit, next_piece, piece
from antiphon_server.text.written.spans import Kind, Span
from antiphon_server.text.written.tokens import Gap, Tokens

_CLOCK = re.compile(r"([01]?\d|2[0-3])([:.-]?)([0-5]\d)(:[0-5]\d)?")
_DAY, _YEAR = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:19|20)\d\d"
_NUMERIC_DATE = re.compile(
    rf"{_DAY}/(?:{_DAY}/)?(?:\d\d|{_YEAR})|{_DAY}([-.]){_DAY}\1{_YEAR}|{_YEAR}([-/]){_DAY}\2{_DAY}"
    r"|(?:1\d|20)\d0s"
)

_BEFORE_A_TIME = listed("at by until till around before after from between open")
_BEFORE_A_YEAR = listed("in since until till year born before after during from")
_NAMED_DAYS = WEEKDAYS | listed("today tonight tomorrow yesterday")
_PARTS_OF_A_DAY = listed("morning afternoon evening night")
_STREETS = listed("street st avenue ave road drive lane boulevard way court place")
_ENDINGS = STRING_CUES | listed("end ended finishes finishing")
_ALSO_VERBS = listed("may march")


def time(tokens: Tokens, at: int) -> Span | None:
    if not (clock := _clock(tokens, at)) or tokens.follows(at, STRING_CUES, 2):
        return None
    end, hour, minutes = clock
    written, digits = f"{hour}{minutes}", len(f"{hour}{minutes.replace(':', '')}")
    if 0 < hour <= 12:
        if meridiem := _meridiem(tokens, end):
            return Span(Kind.TIME, at, meridiem[0], f"{written} {meridiem[1]}")
        if tokens.word(end) == "o'clock" or _names_a_part_of_the_day(tokens, end):
            return Span(Kind.TIME, at, end, written)
    if ":" in tokens[at].word:
        is_named = tokens.follows(at, STRING_CUES, CUE_WORDS)
        is_named = is_named and not _is_placed_in_time(tokens, at, end)
        return None if is_named else Span(Kind.TIME, at, end, None, digits, doubtful=True)
    is_plain = tokens[at].word.isdecimal() and len(tokens[at].word) > 2
    if is_plain or next_piece(tokens, end) or tokens.word(end) in ("point", *PLURALS):
        return None
    if _is_placed_in_time(tokens, at, end) and not _is_address(tokens, at, end):
        is_range = "-" in tokens[at].word
        is_decimal = "." in tokens[at].word and tokens[at - 1].word not in _NAMED_DAYS | {"at"}
        is_kept = is_range or is_decimal or (not minutes and hour < 10)
        return Span(Kind.TIME, at, end, None if is_kept else written, digits, doubtful=True)
    return None


def date(tokens: Tokens, at: int) -> Span | None:
    """A date in numerals, a year, or a day that is said as a cardinal."""
    word = tokens[at].word
    if _NUMERIC_DATE.fullmatch(word) and not tokens.follows(at, _ENDINGS, 2):
        return Span(Kind.DATE, at, at + 1, None, sum(map(str.isdigit, word)), doubtful=True)
    if not (first := piece(tokens, at)):
        return None
    if first.digits in ("18", "19", "20") and PLURALS.get(tokens.word(first.end), 0) >= 20:
        decade = PLURALS[tokens[first.end].word]
        return Span(Kind.DATE, at, first.end + 1, f"{first.digits}{decade}s")
    ends_a_date = _ends_a_date(tokens, at)
    if year := _year(tokens, at, Gap.TIGHT if ends_a_date else Gap.STOP):
        if ends_a_date:
            return Span(Kind.DATE, at, year.end, year.digits)
        if tokens[at - 1].word in _BEFORE_A_YEAR and not tokens.follows(at, _ENDINGS, 3):
            return Span(Kind.DATE, at, year.end, year.digits, 4, doubtful=True)
    elif re.fullmatch(_DAY, first.digits):
        if _follows_a_month(tokens, at):
            if _year_follows(tokens, first.end) or not next_piece(tokens, first.end):
                return _day(tokens, at, first.end, first.digits)
        elif tokens.word(first.end) and _is_month(tokens, first.end):
            return Span(Kind.DATE, at, first.end, first.digits, len(first.digits), doubtful=True)
    return None


def birthday(tokens: Tokens, at: int) -> Span | None:
    """A date that is said in numbers alone, in the order that it was said in."""
    if not tokens.follows(at, ("born", "birth", "birthday"), 4):
        return None
    parts, end = [], at
    for _ in range(2):
        part = piece(tokens, end) if end == at or tokens.word(end, Gap.PAUSE) else None
        if part and part.digits == "0" and (unit := digit(tokens.word(part.end))):
            part = Piece(end, part.end + 1, f"0{unit}")
        if not part or not re.fullmatch(_DAY, part.digits):
            return None
        parts.append(part.digits)
        end = part.end
    year = _year(tokens, end, Gap.STOP) if tokens.word(end, Gap.PAUSE) else None
    return Span(Kind.DATE, at, year.end, "/".join([*parts, year.digits])) if year else None


def ordinal(tokens: Tokens, at: int) -> Span | None:
    word = tokens[at].word
    if re.fullmatch(r"\d{1,3}(st|nd|rd|th)", word):
        return Span(Kind.ORDINAL, at, at + 1)
    value, end = ORDINALS.get(word, 0), at + 1
    if not value:
        if tokens[at].is_numeral or not (first := cardinal(tokens, at)) or first.whole > 900:
            return None
        end = first.end + 1 + (first.whole % 100 == 0 and tokens.word(first.end) == "and")
        last = ORDINALS.get(tokens.word(end - 1), 0)
        room = 100 if first.whole % 100 == 0 else 10 if first.whole % 10 == 0 else 0
        if first.whole < 20 or not 0 < last < room or tokens.follows(at, STRING_CUES, 2):
            return None
        value = first.whole + last
    is_day = value <= 31
    if is_day and _follows_a_month(tokens, at):
        return _day(tokens, at, end, with_suffix(value))
    if is_day and tokens.word(end) == "of" and _is_month(tokens, end + 1):
        return Span(Kind.DATE, at, end, with_suffix(value))
    if value < 10 or (tokens[end - 1].word == "second" and tokens[at - 1].word != "the"):
        return None  # "a thirty second wait"
    return Span(Kind.ORDINAL, at, end, with_suffix(value))


def _clock(tokens: Tokens, at: int) -> tuple[int, int, str] | None:
    """Where it ends, its hour, and any minutes with their colon."""
    if figure := _CLOCK.fullmatch(tokens[at].word):
        return at + 1, int(figure[1]), f":{figure[3]}{figure[4] or ''}"
    if not (hour := cardinal(tokens, at)) or hour.whole > 23:
        return None
    minutes = piece(tokens, hour.end) if tokens.word(hour.end, Gap.STOP) else None
    if minutes and minutes.digits == "0" and (unit := digit(tokens.word(minutes.end, Gap.PAUSE))):
        return minutes.end + 1, hour.whole, f":0{unit}"
    if minutes and re.fullmatch(r"[0-5]\d", minutes.digits):
        return minutes.end, hour.whole, f":{minutes.digits}"
    return hour.end, hour.whole, ""


def _meridiem(tokens: Tokens, at: int) -> tuple[int, str] | None:
    word, end = tokens.word(at, Gap.STOP), at + 1
    if word in ("a", "p"):
        word, end = word + tokens.word(end, Gap.STOP), end + 1
    if word not in ("am", "pm"):
        return None
    is_verb = tokens[at].text in ("am", "Am") and tokens.word(end) == "i"
    is_spelt = tokens.word(end) not in ("", "a", "i") and tokens[end].is_letter
    return None if is_verb or is_spelt else (end, f"{word[0]}.m.")


def _names_a_part_of_the_day(tokens: Tokens, at: int) -> bool:
    if tokens.word(at) == "in" and tokens.word(at + 1) == "the":
        return tokens.word(at + 2) in _PARTS_OF_A_DAY
    return tokens.word(at) in ("this", "at") and tokens.word(at + 1) in _PARTS_OF_A_DAY


def _is_placed_in_time(tokens: Tokens, at: int, end: int) -> bool:
    before = tokens[at - 1].word
    if before in ("or", "and", "to"):  # "from nine thirty to ten thirty"
        is_second = piece(tokens, at - 2) or tokens[at - 2].word in ("m", "am", "pm")
        return bool(is_second) and tokens.follows(at, _BEFORE_A_TIME, 7)
    if before in _BEFORE_A_TIME or before in _NAMED_DAYS:
        return True
    if before == "about" and tokens[at - 2].word in ("how", "what"):
        return True
    if tokens.answers(at, "what time") or tokens.word(end) in ("works", "suits"):
        return not tokens.follows(at, STRING_CUES, CUE_WORDS)
    if before in ("for", "is") and tokens[at - 2].word in ("appointment", "meeting", "time"):
        return True
    return before == "for" and tokens.word(end + (tokens.word(end) == "on")) in _NAMED_DAYS


def _is_address(tokens: Tokens, at: int, end: int) -> bool:
    after = tokens.word(end)
    is_name = after and tokens[end].text.istitle() and after not in _NAMED_DAYS | MONTHS | {"i"}
    if is_name or tokens.follows(at, ("live", "lives", "living", "located"), 2):
        return True
    return bool(after) and tokens.word(end + 1) in _STREETS


def _is_month(tokens: Tokens, at: int) -> bool:
    token = tokens[at]
    return token.word in MONTHS and (token.word not in _ALSO_VERBS or token.text.istitle())


def _follows_a_month(tokens: Tokens, at: int) -> bool:
    first = at - (tokens[at - 1].word == "the")
    return _is_month(tokens, first - 1) and tokens[first].gap is Gap.TIGHT


def _ends_a_date(tokens: Tokens, at: int) -> bool:
    """Whether a month comes before it, with no more than a day between them."""
    for index in range(at - 1, at - 6, -1):
        if _is_month(tokens, index):
            return True
        word = tokens[index].word
        if not (word in ORDINALS or word in ("the", "of") or piece(tokens, index)):
            break
    return False


def _year(tokens: Tokens, at: int, within: Gap = Gap.TIGHT) -> Piece | None:
    """Four digits of this century or the last, with no more digits `within` a gap of them."""
    found = piece(tokens, at)
    while found and (more := next_piece(tokens, found.end)):
        if len(found.digits) == 4 and tokens[found.end].gap > within:
            break
        if len(found.digits) >= 4 or len(found.digits) < 2:
            return None
        found = Piece(at, more.end, found.digits + more.digits)
    return found if found and re.fullmatch(_YEAR, found.digits) else None


def _year_follows(tokens: Tokens, at: int) -> bool:
    return bool(tokens.word(at, Gap.STOP) and _year(tokens, at))


def _day(tokens: Tokens, at: int, end: int, written: str) -> Span:
    needs_comma = tokens.word(end) and _year_follows(tokens, end)
    return Span(Kind.DATE, at, end, f"{written}," if needs_comma else written)
