"""Finds English shorthand: "w/", "N/A", "Mon-Fri", states' codes and signs that idiom decides.

None of it needs numbers to be written out, so it serves engines that read those themselves.
"""

import re

from antiphon_workers.text.rewriting import Match, any_of
from antiphon_workers.text.spans.english import lexicon
from antiphon_workers.text.spans.kinds import (
    PAUSE,
    TO,
    Amount,
    Code,
    Letters,
    Measure,
    Sign,
    Time,
    Words,
    number,
)
from antiphon_workers.text.spans.scanning import Spans, finder, holds, numeric

_SLASHED = {"w/o": "without", "w/out": "without", "w/in": "within", "n/a": "not applicable"}
_SLASHED |= {"c/o": "care of", "b/c": "because", "y/o": "year old", "and/or": "and or"}
_SLASHED |= {"d/b/a": "doing business as", "a/k/a": "also known as", "y/n": "yes or no"}
PERIODS = {"d": "day", "wk": "week", "mo": "month", "yr": "year", "hr": "hour", "min": "minute"}
_PER = any_of(
    {*PERIODS, *PERIODS.values(), "second", "night", "dose", "person", "visit", "user", "item"}
)

DAY = r"(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tues?|Weds?|Thu(?:rs?)?|Fri|Sat|Sun)"
_MONTH = any_of([*lexicon.MONTHS, *(month[:3] for month in lexicon.MONTHS), "Sept"])
_DOT = r"(?:\.(?!\W*+$| (?![AP]M\b)\p{Lu}))?"  # unless it ends the sentence too
_DASH = r"(?: ?[-–—] ?| (?:thru|THRU) )"
_LIST = r"\.?(?:, | ?[/&] ?|,? (?:and|or|to|through) )"

PLACE = r"\p{Lu}[\p{L}.'’-]{1,20}"
STREET = rf"(?i:{any_of([*lexicon.STREETS, *lexicon.STREETS.values(), 'Way'])})\b"
_COMPASS = {"N": "North", "S": "South", "E": "East", "W": "West"}
_COMPASS |= {a + b: _COMPASS[a] + _COMPASS[b].lower() for a in "NS" for b in "EW"}
_HOLDER = r"\b(?:Name|Number|Member|Order|Patient|Account|Customer)"
_ZIP = r" \d{5}(?!\d)"
_AFTER_PLACE = (
    r"(?:[.,;:!?)]|$| (?:and|or|to|on|at|in|by|for|from|with|is|was|has|will|today|tomorrow|area"
    r"|office|branch|store|location)\b)"
)
# A state follows a town. Some codes are also words or degrees: "Thanks, OK?", "Ann Lee, MD".
_IS_STATE = "|".join(
    (
        rf"(?<={PLACE}, )(?<!{_HOLDER}, )..{_ZIP}",
        rf"(?<={PLACE} )(?!ID|OR|IN|OK|ME|HI|PR|CT)..{_ZIP}",
        rf"(?<=(?:\b(?:in|near) |\d[\w .]{{1,30}}, )(?:{PLACE} ){{0,2}}{PLACE}, ).."
        rf"(?!\?){_AFTER_PLACE}",
        rf"(?<=\p{{Lu}}\p{{Ll}}{{1,20}}, )(?<!\b(?:Thanks|Hello|Hi|Yes|No|Sorry|Regards), )"
        rf"(?!OK|ID|(?<={PLACE} {PLACE}, )(?:MD|PA|MS"
        rf"|MA))..{_AFTER_PLACE}",
    )
)


def _full(short: str) -> Words:
    names = lexicon.DAYS + lexicon.MONTHS
    return Words(next((name for name in names if name.startswith(short[:3].title())), short))


def _span(found: Match) -> Spans:
    return _full(found[1]), TO, _full(found[2])


def _state(found: Match) -> Spans | None:
    is_state = found[0] in lexicon.STATES and holds(_IS_STATE, found.string, found.start())
    return Words(lexicon.STATES[found[0]]) if is_state else None


def _masked(found: Match) -> Spans:
    is_said = holds(r"(?i)(?<=\b(?:ending|ends)(?: in| with)?:? )", found.string, found.start())
    return Code((found[1],)) if is_said else (Words("ending in"), Code((found[1],)))


def _hours(found: Match) -> Spans:
    opens, closes = (
        Time(int(found[at]), int(found[at + 1] or 0), half=half)
        for at, half in ((1, "am"), (3, "pm"))
    )
    return opens, TO, closes


def _every(found: Match) -> Spans:
    least = (number(found[1]), TO) if found[2] else ()
    return Words("every"), *least, Measure(Amount(found[2] or found[1]), "h")


def _inches(found: Match) -> Spans:
    sizes = [
        each for size in re.findall(r"[\d.]+", found[0]) for each in (Words("by"), number(size))
    ]
    return *sizes[1:], Words("inches")


FINDERS = (
    finder(
        rf"(?i)(?=\w{{1,3}}/)(?<![\w/]){any_of(_SLASHED)}(?![\w/])(?<!\b(?-i:B/C))",
        lambda found: Words(_SLASHED[found[0].lower()]) if found[0].isascii() else None,
    ),
    finder(r"[wW]/(?<![\w/]..|\d ?W/)(?!\w/)", Words("with")),
    finder(rf"(?i)\b({DAY})\.?{_DASH}({DAY})\b(?-i:{_DOT})", _span),
    finder(rf"\b(?=[A-Z])(?i:({_MONTH})\.?{_DASH}({_MONTH}))\b{_DOT}", _span),
    finder(r"\bM ?[-–] ?F\b", (Words("Monday"), TO, Words("Friday"))),
    finder(rf"/(?<=\b{DAY}/)(?={DAY}\b)", PAUSE),
    # "Sat", "Sun" and "Wed" are also words, so they need a date, a time or another day beside them.
    finder(
        rf"\b(?=[MTWFS])(?:(?i:(?P<day>{DAY})\b(?=\.?[,:]? (?:\d|{_MONTH}\b|closed)"
        rf"|{_LIST}{DAY}\b))"
        rf"|(?<=\b(?:{DAY}{_LIST}|(?:on|next|every|until|closed) ))(?P<day>{DAY})\b(?! \p{{Lu}})"
        rf"|(?P<day>Tues?|Thu(?:rs?)?|Fri)\b(?! \p{{Lu}}\p{{Ll}})){_DOT}(?<!day\.)",
        lambda found: _full(found["day"]),
    ),
    finder(r"\bA ?[-–] ?Z\b(?!-)", (Letters("A"), TO, Letters("Z"))),
    finder(r"\b[A-Z]{2}\b", _state),
    finder(
        r"[-−+](?<=\b(?i:type|group|blood):? (?:is )?(?:A|B|AB|O).)(?!\w)",
        lambda found: Words("positive" if found[0] == "+" else "negative"),
    ),
    finder(r"-(?<=(?<![\w-])(?:[A-DO]|AB)-)(?=[.,;!?)]|$| (?!(?:and|or|to) \w+-))", Sign("−")),
    # Like stars, these hide the start of a number: "XXXX-XXXX-1234", "acct x4821".
    numeric(
        r"(?=[*Xx])(?:\*\*\*|(?<![\w-])(?=[Xx]{4}|[Xx]{3}-[Xx])(?:[Xx]++[ -]?){1,6}+"
        r"|(?<=\b(?i:acct\.?|account|card|checking|savings) )[Xx]{1,3}(?=\d{4}\b))(\d++)",
        _masked,
    ),
    numeric(r"[x×](?<=(?<![\w.])\d{1,4}(?:\.\d)? ?.)(?=[/.,;!?]|$| \p{Ll}{2})", Sign("×")),
    numeric(
        r"(?<![\w.])(\d++) ?h ?([0-5]?\d) ?m(?:in)?\b(?!/)",
        lambda found: (Measure(Amount(found[1]), "h"), Measure(Amount(str(int(found[2]))), "min")),
    ),
    numeric(r"\b(1[0-2]|[1-9])(?::([0-5]\d))?a ?[-–] ?(1[0-2]|[1-9])(?::([0-5]\d))?p\b", _hours),
    numeric(r"\bq(\d\d?)(?:[-–](\d\d?))?(?:h|hrs?)\b", _every),
    numeric(
        r"(?=\d)(?<=\b(?i:page|step|question|slide|attempt) )(\d{1,3})/(\d{1,3})(?![\w/])",
        lambda found: (number(found[1]), Words("of"), number(found[2])),
    ),
    # A closing quotation mark has the same form, so inches need a fraction or more dimensions.
    numeric(
        r'(?<![\w.])(?:\d{1,3}(?:\.\d\d?)?["”″] ?[x×] ?){1,2}\d{1,3}(?:\.\d\d?)?["”″]', _inches
    ),
    numeric(r'["”″](?<=\d/\d\d?.)(?<!(?<!\S)["“][^"“”]{0,300}.)', Words("inch")),
    numeric(
        rf"(?=[NSEW])(?:(?<=\b\d{{1,5}} )(?P<way>[NS][EW]?|[EW])\.?"
        rf"(?= (?:\d+(?:st|nd|rd|th)|{PLACE})(?: {PLACE})? {STREET})"
        rf"|(?<=\d.{{1,30}} {STREET}\.?,? )(?P<way>[NS][EW])\b(?!{_ZIP}))",
        lambda found: Words(_COMPASS[found["way"]]),
    ),
    numeric(
        r"x(?<=\d{3}[-. ]\d{4},? ?x)\.? ?(\d{2,5})\b",
        lambda found: (Words("extension"), Code((found[1],))),
    ),
    numeric(r"x(?<=\p{L} x)(\d{1,2})\b", lambda found: (Sign("×"), number(found[1]))),
    numeric(
        rf"/(?<=(?: \d+|\d[^/.,]{{0,20}}[\p{{L}}%](?:/\p{{L}}{{1,3}})?) ?/) ?({_PER})\b(?![/.]\w)",
        lambda found: Words(f"per {PERIODS.get(found[1], found[1])}"),
    ),
    finder(
        r"(?=#)(?:(?:(?<!\b(?i:press|dial|hit|enter|tap) |\w)#(?= of\b))"
        rf"|(?<=\b(?i:{any_of(lexicon.NUMBERED)}) ?)#(?![\w#]))",
        Sign("№"),
    ),
    finder(
        r">(?<=\b(?:Settings|(?i:go to|open|tap|select|click|choose|under|navigate to)"
        r"(?: \p{Lu}[\p{L}&-]{0,20}){1,3}) >)(?= \p{Lu})",
        PAUSE,
    ),
    # "Step 1 - 20 minutes" is no range.
    numeric(rf"-(?<=\b(?i:{any_of(lexicon.LETTERED)}|day|week) \d{{1,3}} -)(?= )", PAUSE),
    numeric(r"\^(?<=\d\^)2(?![\w.]\d|\w)", Words("squared")),
    numeric(r"\^(?<=\d\^)3(?![\w.]\d|\w)", Words("cubed")),
)
