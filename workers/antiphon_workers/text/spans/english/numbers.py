"""Finds what an English number is from the words around it: a date, a year, a count or a code."""

import re
from collections.abc import Iterator
from functools import partial

from antiphon_workers.text.rewriting import Match, any_of
from antiphon_workers.text.spans import quantities
from antiphon_workers.text.spans.english import lexicon, shorthand
from antiphon_workers.text.spans.kinds import (
    PAUSE,
    TO,
    Amount,
    Code,
    Date,
    Letters,
    Measure,
    Money,
    Number,
    Ordinal,
    Span,
    Words,
    Year,
    number,
)
from antiphon_workers.text.spans.scanning import Finder, Spans, compiled, holds, numeric
from antiphon_workers.text.spans.writing import DAY, DOT, START, YEAR, Cues, Writing

_CARD = r"(?:card|account|acct|number|phone|visa|mastercard|amex|ssn|iban|checking|savings|one)"
_PERIOD = r"(?:year|quarter|month|period|term|lease|contract|season|decade|war|plan|loan|warranty)"
CUES = Cues(
    code=(
        r"(?<!(?:promo|coupon|discount|use|dress) )codes?|(?:promo|coupon|discount|use) code"
        r"(?=.{0,4}\d{3})"
        r"|pin|otp|pass(?:code|word)|post ?code|zip|cv[vc]|ssn|iban|bic|swift|sku|vin|imei|isbn|id"
        r"|extension|ext|digits|last (?:four|4)|reference|ref|locator|confirmation|plate"
        rf"|{_CARD}\b[^.]{{0,30}} end(?:s|ing)(?: in| with)?|end(?:s|ing) with"
        rf"|(?<!{_PERIOD}s? )ending in|ends in(?! {YEAR})"
        r"|(?:call|dial|text|reach)(?: us| me| them)? (?:at|on)(?= [\d -]{7})|(?:call"
        r"|dial)(?= \d{3}\b)"
        r"|(?<!\ban? )(?!(?:the|an?|total|average|maximum|minimum|large|small|prime|even|odd"
        r"|whole|magic|lucky"
        r"|\w{3,}est|flight|room|page|is|and|or|of|to|at)\b)\p{L}{2,12} number|enter(?= "
        r"(?!19|20)\d{4})"
    ),
    # "Order" and "check" are verbs too.
    numbered=r"(?<!\b(?:to|please|I|we|you|can"
    rf"|will) ){any_of(lexicon.NUMBERED - {'flight', 'group'})}",
    number=r"numbers?|no|num|id",
    link=r"is|are|was|were|will be|is now|reads",
    amount=(
        r"amount|total|subtotal|balance|sum|price[ds]?|costs?|fee|charged?|score[ds]?|population|count"
        r"|quantity|qty|owes?|pay|paid|payment|limit|salary|rent|worth|sold|bought|spent|earn(?:ed|s)?"
        r"|answer|value|budget|deposit|refund|bill|capacity|mileage"
    ),
    currency=r"(?:US |Canadian |Australian )?dollars?|euros?|pounds?|pesos?|rupees?|bucks",
    range=r"from|between|ages?d?|pages?|pp\.|verses?|lines?|rows?|rooms|range(?: is"
    r"| of)?|about|around",
    date=rf"on|due|until|dated|since|{shorthand.DAY},?",
    counted=(
        r"(?!(?:is|was|has|as|its|this|thus|plus|does|his|us|yes|always|perhaps|unless|expires|ships"
        r"|arrives|contains|includes|shows|needs|belongs|works|matches|appears|looks|seems|remains|ends"
        r"|starts|goes|gets|gives|means|says|comes|covers|costs|totals|leaves|departs|requires|begins"
        r"|marks|brings|opens|closes|unlocks|applies|saves|lets|takes|rings|connects|reaches)\b)"
        r"(?:(?:more|new|other|extra|bonus|reward|loyalty|business|square) )?"
        r"(?:\p{Ll}++(?<=[^su]s)|people|men|women|children|feet|percent|staff|each|left|remaining|apiece|yen|of)"
    ),
)

_SHORT_MONTHS = any_of([*(month[:3] for month in lexicon.MONTHS), "Sept"])
_ANY_MONTH = rf"(?i:{any_of(lexicon.MONTHS)}|{_SHORT_MONTHS})"
# In small letters or capitals these are more often other words, unless a year follows.
_MONTH = (
    rf"\b(?!(?:may|march|mar|august|dec|sep|MAY)\b(?!\.?(?: \d\d?,?)? {YEAR}\b))"
    rf"(?=[A-Za-z]++\b)(?P<month>{_ANY_MONTH})\b(?:(?<=\b(?!May)\w{{3}}|(?i:sept)){DOT})?"
)
_TH = r"(?i:st|nd|rd|th)"
_DASH = r"(?:[-–]| [-–] )"

_YEARS = rf"(?:{YEAR}(?:,| ?[-–/]|,? (?:and|or|to|through|until|vs\.?)) ?){{0,6}}"
_SURELY_YEAR = (
    r"(?i)(?<=\b(?:in|since|until|till|during|circa|c\.|years?(?: is| was| of| ending)?:?|AD|born"
    r"|died|founded|built|established|published|released|opened|closed|created|formed|retired"
    r"|completed|revised|updated|elected|est\.|dated|early|late|mid|spring|summer|autumn|fall|winter|FY|Q[1-4]|copyright"
    rf"|expir\w+:?|(?:it is|it was|it's)(?= (?:19|20))|(?:war|battle|class|act|treaty|fire) of"
    rf"|{_ANY_MONTH}\.?(?: \d\d?{_TH}?(?:[-–]\d\d?)?)?,?(?: of)?)[ -])|\d+ ?(?-i:AD|BCE?"
    r"|CE|A\.D|B\.C)\b"
)
_TIMELY = r"(?i)(?<=\b(?:by|from|before|after|between|around|about|through|of) )"
# "A 2019 Ford" and "plans for 2025", but not "is 2019" or "add 2019".
_MAY_BE_YEAR = (
    r"(?<=^\W{0,3}|[.!?,;] \W?|\(|\b(?:\p{Lu}[\p{L}']*|the|an?|my|your|our|his|her"
    r"|their|its|this|that"
    r"|for|to|and|or|as|like|than|with|on|model|version|fiscal|(?!that|there|here)\w+'s|\d\d?)[ -])"
)
# "The failed 1919 campaign" and "both 1984 and 1988", but not "we have 1984 left".
_NAMES_A_YEAR = (
    r"(?<!\b(?:is|are|was|were|ha(?:ve|s|d)|need|only|just|over|under|add|plus|minus) )"
    rf"\d+ (?!(?:left|more|per|in|on|at|or|and|to|for|from|so|now|today)\b)\p{{L}}"
    rf"|\d+(?:,|,? and| &) {YEAR}\b|(?<={YEAR} & )"
)
_LENGTH = (
    r"(?i)\b(?:long|tall|wide|high|deep|away|apart|thick|ahead|behind|above|below|length|width|height"
    r"|depth|distance|altitude|radius|within|cable|rope|pool|race|sprint|dash|walk\w*|r[au]n|sw[ia]m"
    r"|turn|exit|div(?:e|ing)|climb\w*|from the|range|measur\w+|k?m|cm|ft|feet)\b|\d ?(?:[x×]"
    r"|by) ?\d|\d[kc]m\b"
    r"|\bunder(?:water|ground)"
)
_WAIT = (
    r"(?:\b(?i:in|for|after|takes?|took|wait|every|within|timeout|last\w*|under|than)"
    r"(?: is| of|:)? "
    r"|\d ?(?:m|min|h) )"
)


def idioms(writing: Writing) -> Iterator[Finder]:
    """What would otherwise be taken for a fraction, a measure or a date."""
    # This may be a month and a year or a month and a day, so neither is named.
    yield numeric(
        r"(?=\d)(?<=\b(?i:exp\.?|expires|expiry|expiration|valid thru|valid through)(?: date)?"
        rf"(?::| is)? )(0[1-9]|1[0-2]|[1-9])/({YEAR}|\d\d)(?![\w/])",
        lambda found: (number(found[1]), PAUSE, Year(found[2])),
    )
    yield numeric(r"\b(?|(24)/(7)|(50)/(50))\b(?!/)", lambda f: (number(f[1]), number(f[2])))
    yield numeric(
        r"\b(40[13]|457)(?:\(([kb])\)|([kK])\b(?<=401.))",
        lambda found: (number(found[1][0]), Year(found[1][1:]), Letters((found[2] or "k").upper())),
    )
    yield numeric(
        r"(?=\d)(?<![\w./])(?|(?<=\b(?i:rated|rating|scored?"
        r"|pain)\b[\p{L} :]{1,12})(\d\d?(?:\.\d)?)"
        r"/(5|10+)\b|(\d\d?(?:\.\d)?)/(5|10)(?= stars\b))",
        lambda found: (number(found[1]), Words("out of"), number(found[2])),
    )
    yield numeric(r"/(?<=(?<![\w/.])[12]\d\d/)(?=1?\d\d(?![\d/]))", Words("over"))  # blood pressure
    yield numeric(
        r"""\b(\d)['′] ?(\d\d?)(?:"|''|”|″)""",
        lambda found: (number(found[1]), Words("foot"), number(found[2])),
    )
    yield numeric(r"/(?<=°[CF]/)(?=\d[\d.]{0,6} ?°)", Words("or"))
    unit = writing.unit
    yield numeric(
        rf"/(?<=\d ?{unit}/)(?=\d[\d.]{{0,6}} ?{unit}(?!\w))", Words("per")
    )  # "5 mg/5 mL"
    yield numeric(
        rf"(?=\d){START}(?<![/,])((?>{writing.number}))/(?=\p{{L}}{{2}})({unit})(?![\w/])",
        lambda found: Measure(writing.amount(found[1]), "", per=(found[2],)),
    )
    yield numeric(
        rf"'?\b(?:(?P<years>{YEAR})(?<=0)(?:(?<=19[1-9]0) )?|(?P<years>[1-9]0)"
        rf"(?<!{_WAIT}\d\d))'?s\b",
        lambda found: Year(found["years"], decade=True),
    )
    yield numeric(
        rf"(?=\d){START}((?>{writing.number}))([ms])(?![\w/²³'])", partial(_bare, writing)
    )
    yield numeric(
        r"(?=\d)(?<=\b(?i:took|takes|lasted|lasts|duration|elapsed|length|runtime)(?::"
        r"| is| was| of)? )"
        r"(\d\d?):([0-5]\d):([0-5]\d)\b",
        _duration,
    )
    yield numeric(
        r"(?<![\w.:])(\d\d?):([0-5]\d)\.(\d++)(?![\w:])",  # a lap's time
        lambda found: (number(found[1]), Year(found[2]), number(f".{found[3]}")),
    )
    yield numeric(
        rf"{START}(\d\d?) ?st\b(?:(?= \d\d? ?lb)|(?<=\bweigh\w* .{{3,12}}))",
        lambda found: (number(found[1]), Words("stone")),
    )
    yield numeric(
        rf"{START}(\d\d?):(\d\d)(?= (?:ratio|scale|dilution|odds)\b)",
        lambda found: (number(found[1]), TO, number(found[2])),
    )
    if writing.day_first:
        yield numeric(r"(?<![\w.:-])(\d\d?)p\b", lambda f: Money(Amount("0", f[1].zfill(2)), "£"))
    # The number of a house, which is no wattage in "12 W 34th St".
    yield numeric(
        rf"(?=\d)(?<![\w.,/:-])[1-9]\d{{0,3}}(?= (?:[NSEW]{{1,2}}\.? )?(?:\d+{_TH} |"
        rf"(?:{shorthand.PLACE} ){{1,3}})"
        rf"{shorthand.STREET})",
        lambda found: _in_pairs(found[0]),
    )
    yield numeric(
        r"(?=\d)(?<=\b(?i:room|rm\.?|suite|ste\.?|apt\.?|apartment|flight|train|unit|box|form)"
        r"(?: number)?(?: is)? (?:#|[A-Z]{2} )?)[1-9]\d{3}(?![\w-]|[.,:]\d)",
        lambda found: _in_pairs(found[0]),
    )


def _in_pairs(digits: str) -> Span:
    return Year(digits) if len(digits) == 4 and digits[1:3] != "00" else number(digits)


def _bare(writing: Writing, found: Match) -> Spans | None:
    """ "5m" is as often millions as meters, and "4s" a model as a time. Else the letter is said."""
    text, start = found.string, found.start()
    if found[2] == "m":
        near = text[max(start - 40, 0) : start], text[found.end() : found.end() + 30]
        is_unit = any(compiled(_LENGTH).search(each) for each in near) or holds(
            r"\S+ ?[x×] ?\d|(?<=\bthe )(?:[1248]|15)00m", text, start
        )
    else:
        is_unit = "." in found[1] or holds(rf"(?<={_WAIT}|\d[-–]|\d to )", text, start)
    if found[2] == "s" and holds(r"(?<=\p{Lu}-|\bthe )\d{1,3}s", text, start):
        return Year(found[1], decade=True)  # a plural: "B-52s", "the 900s"
    if holds(r"(?<=\dh )|\d+m \d+s\b", text, start) and found[2] == "m":
        return Measure(writing.amount(found[1]), "min")
    return None if is_unit else (Number(writing.amount(found[1])), Letters(found[2].upper()))


def _duration(found: Match) -> Spans:
    parts = zip(map(int, found.groups()), ("h", "min", "s"), strict=True)
    return tuple(Measure(Amount(str(n)), unit) for n, unit in parts if n) or Measure(
        Amount("0"), "s"
    )


def named_dates(writing: Writing) -> Iterator[Finder]:
    """The year, if there is one, is a span of its own."""

    def month(found: Match) -> int:
        return writing.months[found["month"].lower()]

    def month_first(found: Match) -> Spans:
        last: list[Span] = (
            [TO, Ordinal(found["last"])] if found["last"] else [TO] if found["to"] else []
        )
        return Date(int(found["day"]), month(found), day_first=False), *last

    def day_first(found: Match) -> Spans:
        first: list[Span] = [Words("the"), Ordinal(found["first"]), TO] if found["first"] else []
        return *first, Date(int(found["day"]), month(found)), *([TO] if found["to"] else [])

    no_amount = rf"(?![.,:]\d| ?{writing.unit}(?!\w)| ?(?i:[ap]\.?m)\b)"
    yield numeric(
        rf"\b(?=\p{{L}}{{3,9}}+\.?[ -](?:the )?\d){_MONTH}(?: (?:the )?|-)"
        rf"(?P<day>{DAY}){_TH}?\b{no_amount}"
        rf"(?:(?:{_DASH}| to )(?P<last>{DAY}){_TH}?\b{no_amount}|(?P<to>{_DASH})"
        rf"(?={_ANY_MONTH}\.? \d))?",
        month_first,
    )
    yield numeric(
        rf"(?=[Tt\d])(?:\b[Tt]he )?{START}(?<![/:])(?:(?P<first>{DAY}){_TH}?{_DASH})?"
        rf"(?P<day>{DAY}){_TH}? "
        rf"(?:of )?{_MONTH}(?! \d\d?(?:{_TH}|, {YEAR}))(?P<to>{_DASH}"
        rf"(?=\d\d?{_TH}? {_ANY_MONTH}\b))?",
        day_first,
    )
    yield numeric(rf"\b(?=\p{{L}}++\.? {YEAR}\b){_MONTH}", lambda found: Date(0, month(found)))


def ordinals() -> Iterator[Finder]:
    yield numeric(
        rf"(?=\d){START}(\d++(?:,\d{{3}})*+){_TH}\b",
        lambda found: Ordinal(found[1].replace(",", "")),
    )


def plain(writing: Writing) -> Iterator[Finder]:
    """This takes every digit that is left."""
    yield numeric(rf"(?=\.?\d){writing.number}", partial(_number, writing))


def _number(writing: Writing, found: Match) -> Spans:
    text, start, amount = found.string, found.start(), writing.amount(found[0])
    if not found[0].isdigit() or len(found[0]) < 4:
        return Number(amount)
    is_amount = holds(rf"(?i)(?<=\b(?:{CUES.amount})\b(?: \p{{L}}+){{0,3}}:? )", text, start)
    if re.fullmatch(YEAR, found[0]) and _is_year(writing, found, is_amount):
        return Year(found[0])
    is_amount |= holds(rf"(?:[-–]\d+)?{writing.counted}|(?<=\d[-–]\d+)", text, found.end())
    # Amounts this long are written with commas. Without, they are order numbers and post codes.
    return Code((found[0],)) if quantities.is_long(amount, 4) and not is_amount else Number(amount)


def _is_year(writing: Writing, found: Match, is_amount: bool) -> bool:
    """The years of a list or a range share their evidence."""
    text, value = found.string, int(found[0])
    run = compiled(rf"(?<=(?P<start>){_YEARS})\d+(?:[-–]\d+)?").match(text, found.start())
    assert run
    start, end = run.start("start"), run.end()
    if holds(r"(?<=\p{L})|\d+\p{L}", text, found.start()) or holds(
        rf" ?{writing.unit}(?![\w'-])", text, end
    ):
        return False
    is_count = holds(rf"(?! of (?!the[ms]|those|y?our)){writing.counted}", text, end)
    if holds(_SURELY_YEAR, text, start):
        return not is_count or value >= 1900 or value % 50 > 0
    if holds(
        r"(?i)(?<=\b(?:the|an?|my|your|our|his|her|their|its|(?!that|there|here)\w+'s) )",
        text,
        start,
    ):
        is_named = holds(r" \p{Lu}", text, end)
        return value >= 1900 or is_named or (not is_count and value % 50 > 0)
    is_recent = holds(r"(?i)(?<=\b(?:for|from|before|after|by) )20[123]", text, start)
    if is_count or (is_amount and not is_recent):
        return False
    if holds(rf"{YEAR}(?:[-–]| to )(?!\d\d[05]0)(?:{YEAR}|\d\d)\b|1[89]00[-–]19", text, start):
        return True
    if value < 1900:
        is_cited = value >= 1500 and holds(r"(?<=\w,? \p{Lu}[\p{L}.]+,? )", text, start)
        return value % 50 > 0 and (is_cited or holds(_TIMELY, text, start))
    return any(holds(each, text, start) for each in (_TIMELY, _MAY_BE_YEAR, _NAMES_A_YEAR))
