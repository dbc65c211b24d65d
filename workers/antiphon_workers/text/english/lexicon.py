"""What English symbols and abbreviations stand for. Nouns are (singular, plural)."""

from typing import TypeAlias

Noun: TypeAlias = tuple[str, str]


def _noun(singular: str, rest: str = "") -> Noun:
    return singular + rest, f"{singular}s{rest}"


# The calendar module's names follow the locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)

# Each currency's unit, and its hundredth where prices use one.
CURRENCIES: dict[str, tuple[Noun, Noun | None]] = {
    "$": (_noun("dollar"), _noun("cent")),
    "€": (_noun("euro"), _noun("cent")),
    "£": (_noun("pound"), ("penny", "pence")),
    "₹": (_noun("rupee"), ("paisa", "paise")),
    "¥": (("yen", "yen"), None),
    "₩": (("won", "won"), None),
    "US$": (_noun("US dollar"), _noun("cent")),
    "C$": (_noun("Canadian dollar"), _noun("cent")),
    "A$": (_noun("Australian dollar"), _noun("cent")),
    "R$": (("real", "reais"), _noun("centavo")),
}
CURRENCY_CODES = {"USD": "US$", "CAD": "C$", "AUD": "A$", "EUR": "€", "GBP": "£", "INR": "₹"}
SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion", "t": "trillion"}

_PREFIXES = {"n": "nano", "µ": "micro", "μ": "micro", "m": "milli", "c": "centi", "k": "kilo"}
_PREFIXES |= {"K": "kilo", "M": "mega", "G": "giga", "T": "tera"}


def _metric(symbol: str, noun: Noun, prefixes: str) -> dict[str, Noun]:
    return {p + symbol: (_PREFIXES[p] + noun[0], _PREFIXES[p] + noun[1]) for p in prefixes}


UNITS: dict[str, Noun] = {
    **_metric("m", _noun("meter"), "nµμmck"),
    **_metric("g", _noun("gram"), "µμmk"),
    **_metric("l", _noun("liter"), "mc"),
    **_metric("L", _noun("liter"), "µμm"),
    **_metric("mol", _noun("mole"), "nµμm"),
    **_metric("s", _noun("second"), "nµμm"),
    **_metric("Hz", ("hertz", "hertz"), "kMG"),
    **_metric("B", _noun("byte"), "kKMGT"),
    **_metric("bps", _noun("bit", " per second"), "kKMG"),
    **_metric("W", _noun("watt"), "mkMG"),
    **_metric("Wh", _noun("watt hour"), "kMG"),
    **_metric("V", _noun("volt"), "mk"),
    **_metric("A", _noun("amp"), "m"),
    **_metric("Ah", _noun("amp hour"), "m"),
    **dict.fromkeys(("lb", "lbs"), _noun("pound")),
    **dict.fromkeys(("h", "hr", "hrs"), _noun("hour")),
    **dict.fromkeys(("min", "mins"), _noun("minute")),
    **dict.fromkeys(("s", "sec", "secs"), _noun("second")),
    **dict.fromkeys(("yr", "yrs"), _noun("year")),
    **dict.fromkeys(("wk", "wks"), _noun("week")),
    "KG": _noun("kilogram"),
    "MG": _noun("milligram"),
    "ML": _noun("milliliter"),
    **dict.fromkeys(("mcg", "MCG"), _noun("microgram")),
    **dict.fromkeys(("dL", "dl"), _noun("deciliter")),
    "mEq": _noun("milliequivalent"),
    "IU": _noun("international unit"),
    "mmHg": _noun("millimeter", " of mercury"),
    "bpm": _noun("beat", " per minute"),
    "mbps": _noun("megabit", " per second"),
    "mo": _noun("month"),
    "m": _noun("meter"),
    "g": _noun("gram"),
    "L": _noun("liter"),
    "W": _noun("watt"),
    "V": _noun("volt"),
    "Hz": ("hertz", "hertz"),
    "dB": _noun("decibel"),
    "kcal": _noun("kilocalorie"),
    "mi": _noun("mile"),
    "yd": _noun("yard"),
    "ft": ("foot", "feet"),
    "sq ft": ("square foot", "square feet"),
    "oz": _noun("ounce"),
    "fl oz": _noun("fluid ounce"),
    "gal": _noun("gallon"),
    "tsp": _noun("teaspoon"),
    "tbsp": _noun("tablespoon"),
    "mph": _noun("mile", " per hour"),
    "kph": _noun("kilometer", " per hour"),
    "mpg": _noun("mile", " per gallon"),
    "°": _noun("degree"),
    "°C": _noun("degree", " Celsius"),
    "°F": _noun("degree", " Fahrenheit"),
    "%": ("percent", "percent"),
    "¢": _noun("cent"),
}

# Written with a full stop. Titles are expanded before a name, and the others anywhere.
TITLES = {
    **{"Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Dr": "Doctor", "Prof": "Professor"},
    **{"St": "Saint", "Mt": "Mount", "Ft": "Fort", "Rev": "Reverend", "Hon": "Honorable"},
    **{"Gov": "Governor", "Sen": "Senator", "Rep": "Representative", "Pres": "President"},
    **{"Gen": "General", "Col": "Colonel", "Capt": "Captain", "Lt": "Lieutenant"},
    **{"Maj": "Major", "Sgt": "Sergeant"},
}
# These are also expanded with no full stop, in an address.
STREETS = {
    **{"St": "Street", "Dr": "Drive", "Ave": "Avenue", "Blvd": "Boulevard", "Rd": "Road"},
    **{"Ln": "Lane", "Hwy": "Highway", "Pkwy": "Parkway", "Ct": "Court", "Sq": "Square"},
    **{"Expy": "Expressway", "Fwy": "Freeway", "Tpke": "Turnpike"},
}
ABBREVIATIONS = {
    **STREETS,
    **{"Apt": "Apartment", "Jr": "Junior", "Sr": "Senior"},
    **{"Inc": "Incorporated", "Ltd": "Limited", "Co": "Company", "Corp": "Corporation"},
    **{"Dept": "Department", "e.g": "for example", "i.e": "that is", "etc": "et cetera"},
    **{"vs": "versus", "approx": "approximately", "Tue": "Tuesday", "Tues": "Tuesday"},
    **{"Mon": "Monday", "Wed": "Wednesday", "Thu": "Thursday", "Thurs": "Thursday"},
    **{"Fri": "Friday"},
}
# Expanded before a number.
LABELS = {"no": "number", "fig": "figure", "vol": "volume", "ext": "extension", "p": "page"}
LABELS |= {"pp": "pages", "ch": "chapter"}

# A Roman numeral after one of these is an ordinal.
REGNAL_NAMES = frozenset(
    {"Alexander", "Benedict", "Catherine", "Charles", "Edward", "Elizabeth", "George", "Henry"}
    | {"James", "John", "Leo", "Louis", "Nicholas", "Paul", "Philip", "Pius", "Richard", "William"}
)

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# The postal codes of the United States. "DC" is said as letters.
STATES = dict(
    entry.split(" ", 1)
    for entry in [
        "AL Alabama",
        "AK Alaska",
        "AZ Arizona",
        "AR Arkansas",
        "CA California",
        "CO Colorado",
        "CT Connecticut",
        "DE Delaware",
        "FL Florida",
        "GA Georgia",
        "HI Hawaii",
        "ID Idaho",
        "IL Illinois",
        "IN Indiana",
        "IA Iowa",
        "KS Kansas",
        "KY Kentucky",
        "LA Louisiana",
        "ME Maine",
        "MD Maryland",
        "MA Massachusetts",
        "MI Michigan",
        "MN Minnesota",
        "MS Mississippi",
        "MO Missouri",
        "MT Montana",
        "NE Nebraska",
        "NV Nevada",
        "NH New Hampshire",
        "NJ New Jersey",
        "NM New Mexico",
        "NY New York",
        "NC North Carolina",
        "ND North Dakota",
        "OH Ohio",
        "OK Oklahoma",
        "OR Oregon",
        "PA Pennsylvania",
        "PR Puerto Rico",
        "RI Rhode Island",
        "SC South Carolina",
        "SD South Dakota",
        "TN Tennessee",
        "TX Texas",
        "UT Utah",
        "VT Vermont",
        "VA Virginia",
        "WA Washington",
        "WV West Virginia",
        "WI Wisconsin",
        "WY Wyoming",
    ]
)

# A single letter after one of these is a label, and neither an initial nor the article.
LETTERED = frozenset(
    [
        "annex",
        "answer",
        "apartment",
        "appendix",
        "area",
        "aisle",
        "bay",
        "block",
        "building",
        "category",
        "choice",
        "class",
        "column",
        "concourse",
        "door",
        "entrance",
        "exhibit",
        "exit",
        "figure",
        "flat",
        "floor",
        "form",
        "gate",
        "grade",
        "group",
        "hall",
        "hepatitis",
        "item",
        "letter",
        "level",
        "line",
        "lot",
        "model",
        "option",
        "part",
        "phase",
        "pier",
        "plan",
        "platform",
        "press",
        "room",
        "route",
        "row",
        "schedule",
        "seat",
        "section",
        "series",
        "side",
        "size",
        "stage",
        "step",
        "suite",
        "table",
        "terminal",
        "tier",
        "tower",
        "track",
        "type",
        "unit",
        "version",
        "vitamin",
        "ward",
        "wing",
        "zone",
    ]
)
# "#" after one of these is "number".
NUMBERED = frozenset(
    [
        "account",
        "acct",
        "booking",
        "card",
        "case",
        "check",
        "claim",
        "confirmation",
        "flight",
        "group",
        "id",
        "invoice",
        "member",
        "order",
        "phone",
        "policy",
        "prescription",
        "ref",
        "reference",
        "routing",
        "rx",
        "serial",
        "ticket",
        "tracking",
    ]
)
# These often open a sentence, and are seldom a surname.
OPENING_WORDS = frozenset(
    [
        "A",
        "An",
        "The",
        "This",
        "That",
        "These",
        "Those",
        "There",
        "Here",
        "I",
        "You",
        "He",
        "She",
        "It",
        "We",
        "They",
        "My",
        "Your",
        "Our",
        "What",
        "When",
        "Where",
        "Which",
        "Who",
        "Why",
        "How",
        "And",
        "But",
        "Or",
        "If",
        "As",
        "At",
        "In",
        "On",
        "For",
        "After",
        "Before",
        "Then",
        "Now",
        "Next",
        "Also",
        "Is",
        "Are",
        "Do",
        "Does",
        "Can",
        "Please",
        "Thank",
        "Thanks",
        "Yes",
        "No",
        "Press",
        "Call",
        "Take",
        "Go",
        "Enter",
        "Say",
        "Otherwise",
    ]
)
