"""Writes out English shorthand: "w/", "N/A", "Mon-Fri", states' codes and signs that idiom decides.

It leaves numbers as they are, so it serves engines that read those themselves.
"""

import regex

from antiphon_workers.text.english import lexicon
from antiphon_workers.text.rewriting import Match, any_of, table

_SLASHED = {"w/o": "without", "w/out": "without", "w/in": "within", "n/a": "not applicable"}
_SLASHED |= {"c/o": "care of", "b/c": "because", "y/o": "year old", "and/or": "and or"}
_SLASHED |= {"d/b/a": "doing business as", "a/k/a": "also known as", "y/n": "yes or no"}
_PERIODS = {"d": "day", "wk": "week", "mo": "month", "yr": "year", "hr": "hour", "min": "minute"}
_PER = any_of(
    {*_PERIODS, *_PERIODS.values(), "second", "night", "dose", "person", "visit", "user", "item"}
)

_DAY = r"(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tues?|Weds?|Thu(?:rs?)?|Fri|Sat|Sun)"
_MONTH = any_of([*lexicon.MONTHS, *(month[:3] for month in lexicon.MONTHS), "Sept"])
_DOT = r"(?:\.(?!\W*$| (?![AP]M\b)\p{Lu}))?"  # unless it ends the sentence too
_DASH = r"(?: ?[-–—] ?| (?:thru|THRU) )"
_LIST = r"\.?(?:, | ?[/&] ?|,? (?:and|or|to|through) )"

_PLACE = r"\p{Lu}[\p{L}.'’-]{1,20}"
_STATE = any_of(lexicon.STATES)
_STREET = rf"{any_of([*lexicon.STREETS, *lexicon.STREETS.values()])}\b"
_COMPASS = {"N": "North", "S": "South", "E": "East", "W": "West"}
_HOLDER = r"\b(?:Name|Number|Member|Order|Patient|Account|Customer)"
_DEGREE = rf"(?<={_PLACE} {_PLACE}, )(?:MD|PA|MS|MA)"
_ZIP = r" \d{5}(?!\d)"
_AFTER_PLACE = (
    r"(?:[.,;:!?)]|$| (?:and|or|to|on|at|in|by|for|from|with|is|was|has|will|today|tomorrow|area"
    r"|office|branch|store|location)\b)"
)


def _full(short: str, names: tuple[str, ...]) -> str:
    return next(name for name in names if name.startswith(short[:3].title()))


def _day(found: Match) -> str:
    return _full(found[1], lexicon.DAYS)


def _span(found: Match) -> str:
    names = lexicon.DAYS + lexicon.MONTHS
    return f"{_full(found[1], names)} to {_full(found[2], names)}"


def _state(found: Match) -> str:
    return lexicon.STATES[found[0]]


RULES = table(
    (
        rf"(?i)(?<![\w/]){any_of(_SLASHED)}(?![\w/])(?<!\b(?-i:B/C))",
        lambda found: _SLASHED[found[0].casefold()],
    ),
    (r"(?<![\w/])(?<!\d ?(?=W))[wW]/(?!\w/)", "with "),
    (rf"(?i)\b({_DAY})\.?{_DASH}({_DAY})\b(?-i:{_DOT})", _span),
    (rf"\b(?=\p{{Lu}})(?i:({_MONTH})\.?{_DASH}({_MONTH}))\b{_DOT}", _span),
    (r"\bM ?[-–] ?F\b", "Monday to Friday"),
    (rf"(?<=\b{_DAY})/(?={_DAY}\b)", ", "),
    # "Sat", "Sun" and "Wed" are also words, so they need a date, a time or another day beside them.
    (
        rf"\b(?=\p{{Lu}})(?i:({_DAY})\b(?=\.?[,:]? (?:\d|{_MONTH}\b|closed)"
        rf"|{_LIST}{_DAY}\b)){_DOT}",
        _day,
    ),
    (
        rf"(?<=\b(?:{_DAY}{_LIST}|(?:on|next|every|until|closed) ))({_DAY})\b(?! \p{{Lu}}){_DOT}",
        _day,
    ),
    (rf"\b(Tues?|Thu(?:rs?)?|Fri)\b(?! \p{{Lu}}\p{{Ll}}){_DOT}", _day),
    (r"\bA ?[-–] ?Z\b(?!-)", "A to Z"),
    # A state follows a town. Some codes are also words or degrees: "Thanks, OK?", "Ann Lee, MD".
    (rf"(?<={_PLACE}, )(?<!{_HOLDER}, ){_STATE}(?={_ZIP})", _state),
    (rf"(?<={_PLACE} )(?!ID|OR|IN|OK|ME|HI|PR|CT){_STATE}(?={_ZIP})", _state),
    (
        rf"(?<=(?:\b(?:in|near) |\d[\w .]{{1,30}}, )(?:{_PLACE} ){{0,2}}{_PLACE}, ){_STATE}"
        rf"(?={_AFTER_PLACE})(?!\?)",
        _state,
    ),
    (rf"(?<=\p{{Lu}}\p{{Ll}}{{1,20}}, )(?!OK|ID|{_DEGREE}){_STATE}(?={_AFTER_PLACE})", _state),
    (
        r"(?<=\b(?i:type|group|blood):? (?:is )?(?:A|B|AB|O))[-−+](?!\w)",
        lambda found: " positive" if found[0] == "+" else " negative",
    ),
    (r"(?<=(?<![\w-])(?:[A-DO]|AB))-(?=[.,;!?)]|$| (?!(?:and|or|to) \w+-))", " minus"),
    (r"(?<=\b(?:is|was|be|of|at|to) )[-–] (?=\d[\d.]*+ ?(?:°|degrees))", "-"),
    # Like stars, these hide the start of a number: "XXXX-XXXX-1234", "acct x4821".
    (r"(?<![\w-])(?=[Xx]{4}|[Xx]{3}-[Xx])(?:[Xx]++[ -]?){1,6}+(?=\d)", "***"),
    (r"(?<=\b(?i:acct\.?|account|card|checking|savings) )[Xx]{1,3}(?=\d{4}\b)", "***"),
    (r"(?<=\b(?:ending|ends)(?: in| with)? )\*\*\*", ""),
    (r"\*\*\*(?=\d)", "ending in "),
    (r"(?<=(?<![\w.])\d{1,4}(?:\.\d)?) ?[x×](?=[/.,;!?]|$| \p{Ll}{2})", " times"),
    (r"(?<![\w.])(\d++) ?h ?([0-5]?\d) ?m\b(?!/)", r"\1 h \2 min"),
    (r"\b(\d\d?(?::\d\d)?)a ?[-–] ?(\d\d?(?::\d\d)?)p\b", r"\1 am to \2 pm"),
    (
        r"\bq(\d\d?)(?:[-–](\d\d?))?(?:h|hrs?)\b",
        lambda found: f"every {' to '.join(filter(None, found.groups()))} h",
    ),
    (r"(?<=\b(?i:page|step|question|slide|attempt) \d{1,3})/(?=\d{1,3}(?![\w/]))", " of "),
    # A closing quotation mark has the same form, so inches need a fraction or more dimensions.
    (
        r'(?<![\w.])(?:[\d.]{1,6}["”″] ?[x×] ?){1,2}[\d.]{1,6}["”″]',
        lambda found: " by ".join(regex.findall(r"[\d.]+", found[0])) + " inches",
    ),
    (r'(?<=\d/\d\d?)["”″](?<=\A[^"“]*.)', " inch"),
    (
        rf"(?<=\b\d{{1,5}} )([NSEW])\.?"
        rf"(?= (?:\d+(?:st|nd|rd|th)|{_PLACE})(?: {_PLACE})? {_STREET})",
        lambda found: _COMPASS[found[1]],
    ),
    (r"(?<=\d{4},? ?)x\.? ?(?=\d{2,5}\b)(?<=\d{3}[-. ]\d{4}\D+)", " extension "),
    (r"(?<=\p{L} )x(?=\d{1,2}\b)", "times "),
    (
        rf"(?<= \d+|\d[^/.,]{{0,20}}[\p{{L}}%](?:/\p{{L}}{{1,3}})?) ?/ ?({_PER})\b(?![/.]\w)",
        lambda found: f" per {_PERIODS.get(found[1], found[1])}",
    ),
    (
        r"(?<!\b(?i:press|dial|hit|enter|tap|the) )(?<!\w)#(?= of\b)|(?<=\b[Tt]he )#(?= of\b)",
        "number",
    ),
    (rf"(?<=\b(?i:{any_of(lexicon.NUMBERED)}) ?)#(?![\w#])", " number"),
    (
        r"(?<=\b(?:Settings|(?i:go to|open|tap|select|click|choose|under|navigate to)"
        r"(?: \p{Lu}[\p{L}&-]{0,20}){1,3})) >(?= \p{Lu})",
        " →",
    ),
    # "Step 1 - 20 minutes" is no range.
    (rf"(?<=\b(?i:{any_of(lexicon.LETTERED)}|day|week) \d{{1,3}}) - ", ", "),
    (r"(?<=\d)\^2(?![\w.]\d|\w)", "²"),
    (r"(?<=\d)\^3(?![\w.]\d|\w)", "³"),
)
