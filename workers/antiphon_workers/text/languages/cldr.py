"""A region's separators, months, units and currencies, from Unicode's CLDR."""

import re
from decimal import Decimal

from babel import Locale, UnknownLocaleError, numbers, units

from antiphon_workers.text.spans.kinds import Amount

_UNITS = {
    "length": "mm millimeter|cm centimeter|m meter|km kilometer|mi mile|ft foot",
    "area": "cm² square-centimeter|m² square-meter|m2 square-meter|km² square-kilometer"
    "|km2 square-kilometer",
    "volume": "ml milliliter|mL milliliter|cl centiliter|dl deciliter|dL deciliter|l liter|L liter"
    "|cm³ cubic-centimeter|m³ cubic-meter|m3 cubic-meter",
    "mass": "µg microgram|μg microgram|mcg microgram|mg milligram|g gram|kg kilogram|Kg kilogram"
    "|t tonne|lb pound|oz ounce",
    "duration": "ms millisecond|s second|seg second|Sek second|min minute|Min minute|h hour"
    "|hs hour|hrs hour|Std hour",
    "speed": "km/h kilometer-per-hour|m/s meter-per-second|mph mile-per-hour",
    "temperature": "°C celsius|°F fahrenheit",
    "angle": "° degree",
    "concentr": "% percent|‰ permille",
    "digital": "kB kilobyte|KB kilobyte|MB megabyte|GB gigabyte|TB terabyte|Ko kilobyte|ko kilobyte"
    "|Mo megabyte|Go gigabyte|To terabyte|Mbit megabit|Gbit gigabit",
    "power": "W watt|kW kilowatt|MW megawatt",
    "energy": "kWh kilowatt-hour|kcal kilocalorie|kJ kilojoule",
    "electric": "V volt|mA milliampere",
    "frequency": "Hz hertz|kHz kilohertz|MHz megahertz|GHz gigahertz",
    "pressure": "hPa hectopascal|mmHg millimeter-ofhg",
}
UNITS = {
    symbol: f"{kind}-{unit}"
    for kind, entries in _UNITS.items()
    for symbol, unit in map(str.split, entries.split("|"))
}
_SIGNS = {"€": "EUR", "$": "USD", "£": "GBP", "¥": "JPY", "₹": "INR", "R$": "BRL"}
_CODES = ["USD", "EUR", "GBP", "CHF", "CAD", "AUD", "JPY", "CNY", "INR", "BRL", "MXN", "ARS", "COP"]
_CURRENCIES = _SIGNS | {"US$": "USD", "CA$": "CAD", "MX$": "MXN", "CLP": "CLP", "PEN": "PEN"}
_CURRENCIES |= dict.fromkeys(("U$S", "U$D", "dls", "dlls", "Dlls", "DLLS"), "USD")
_CURRENCIES |= {code: code for code in _CODES}


class Region:
    def __init__(self, language: str) -> None:
        """A region that CLDR doesn't have for the language is ignored."""
        try:
            self._locale = Locale.parse(language, sep="-")
        except (ValueError, UnknownLocaleError):
            self._locale = Locale(language.partition("-")[0])
        self.name = str(self._locale)
        self.has_territory = bool(self._locale.territory)
        self.decimal_mark = numbers.get_decimal_symbol(self._locale)
        names = self._locale.months["format"]
        self.month_names: dict[int, str] = dict(names["wide"])
        self.months = {
            name.lower().rstrip("."): month
            for width in ("abbreviated", "wide")
            for month, name in names[width].items()
        }
        between = re.search(r"'(\w+)'", self._locale.date_formats["long"].pattern)
        self.date_joint: str = between[1] if between else ""
        """The word between the parts of a date: the "de" of "3 de mayo de 2027"."""
        self.currencies = dict(_CURRENCIES)
        for code in numbers.get_territory_currencies(self._locale.territory or ""):
            if numbers.get_currency_symbol(code, self._locale) == "$":  # pesos, in Mexico
                self.currencies["$"] = code
            elif code == "CHF":
                self.currencies["Fr."] = code

    def is_singular(self, amount: Amount) -> bool:
        return len(amount.whole) < 3 and self._locale.plural_form(_value(amount)) == "one"

    def unit(self, symbol: str, *, singular: bool) -> str:
        count = 1 if singular else 2
        words = units.format_unit(count, UNITS[symbol], "long", locale=self._locale)
        return " ".join(words.replace(str(count), "").split())

    def per(self, unit: str) -> str:
        """As "por hora". `unit` is a symbol or a word."""
        word = self.unit(unit, singular=True) if unit in UNITS else unit
        words = units.format_compound_unit("", None, word, None, locale=self._locale)
        return " ".join(str(words).split())

    def currency(self, written: str, *, singular: bool, noun_first: bool) -> str | None:
        """A sign is called by its noun alone: "dólares", and not "dólares estadounidenses"."""
        if (code := self.currencies.get(written)) is None:
            return None
        name = numbers.get_currency_name(code, 1 if singular else 2, self._locale)
        if noun_first:
            name = name[0].lower() + name[1:]
        return (
            re.split(r"[\s-](?!sterling)", name)[0 if noun_first else -1]
            if written in _SIGNS
            else name
        )


def _value(amount: Amount) -> Decimal:
    return Decimal(f"{amount.whole or 0}.{amount.decimals[:9]}".rstrip("."))
