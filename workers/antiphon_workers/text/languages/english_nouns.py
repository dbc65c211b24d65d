"""English names of currencies and units. It has many more than CLDR, and clinical ones."""

from antiphon_workers.text.languages.figures import Noun


def _noun(singular: str, rest: str = "") -> Noun:
    return singular + rest, f"{singular}s{rest}"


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
    "HK$": (_noun("Hong Kong dollar"), _noun("cent")),
    "S$": (_noun("Singapore dollar"), _noun("cent")),
    "MXN": (_noun("Mexican peso"), _noun("centavo")),
    "NZD": (_noun("New Zealand dollar"), _noun("cent")),
    "CHF": (_noun("Swiss franc"), _noun("centime")),
}
_CODES = {"USD": "US$", "CAD": "C$", "AUD": "A$", "EUR": "€", "GBP": "£", "INR": "₹", "JPY": "¥"}
_CODES |= {"Rs": "₹", "Rs.": "₹", "BRL": "R$", "CA$": "C$", "AU$": "A$", "MX$": "MXN", "NZ$": "NZD"}
CURRENCIES |= {code: CURRENCIES[sign] for code, sign in _CODES.items()}
SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion", "t": "trillion"}
SCALES |= dict.fromkeys(("mm", "mn", "mil"), "million")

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
UNITS |= {
    length + power: (f"{name} {UNITS[length][0]}", f"{name} {UNITS[length][1]}")
    for length in ("mm", "cm", "m", "km", "ft", "yd", "mi")
    for powers, name in (("²2", "square"), ("³3", "cubic"))
    for power in powers
}
