"""A language that is read from its `Grammar` and from CLDR."""

import re
from collections.abc import Iterator

from antiphon_workers.text.languages import cldr
from antiphon_workers.text.languages.figures import Figures
from antiphon_workers.text.languages.grammar import Forms, Grammar
from antiphon_workers.text.languages.numerals import Numerals
from antiphon_workers.text.languages.sign_names import name
from antiphon_workers.text.rewriting import any_of
from antiphon_workers.text.spans import calendar, counts, identifiers, quantities, signs
from antiphon_workers.text.spans.kinds import (
    Amount,
    Code,
    Date,
    Fraction,
    Measure,
    Money,
    Number,
    Ordinal,
    Span,
    Time,
    Year,
)
from antiphon_workers.text.spans.scanning import Finder, compiled
from antiphon_workers.text.spans.writing import Writing

# Any of these languages may group with a full stop, a comma, a space or an apostrophe.
_NUMBER = (
    r"(?:(?<!\d[.,])(?:[1-9]\d{0,2}(?:(?:\.\d{3})++(?!\d)(?:,\d++)?|(?:,\d{3})++(?!\d)(?:\.\d++)?"
    r"|(?:[ ']\d{3}(?!\d)){1,6}+(?:[.,]\d++)?)|\d++[.,]\d++(?![.,]\d)|\d++'\d\d?\b)|\d++)"
)
# Beyond this, CLDR's ordinals are doubtful, and speakers use the plain number.
_MOST_ORDINAL_DIGITS = 4


class Tabled(Figures):
    writing: Writing

    def __init__(self, language: str, grammar: Grammar) -> None:
        super().__init__(language.partition("-")[0])
        self._grammar = grammar
        self._region = region = cldr.Region(language)
        self._numerals = Numerals(region.name, self.code)
        self._scales = {word: noun for key, noun in grammar.scales.items() for word in (key, *noun)}
        words = any_of(word for word in self._scales if len(word) > 1)
        self.writing = Writing(
            cues=grammar.cues,
            number=_NUMBER,
            decimal_mark=region.decimal_mark,
            day_first=True,
            months=region.months,
            units=cldr.UNITS,
            currencies=region.currencies,
            scale=rf"(?: {words}\b(?:(?<=Mio|Mrd|Tsd)\.(?= ))?| ?[kKM]\b(?!\.? ?N\b|[.-]\w))",
            marks=grammar.marks,
        )

    def finders(self) -> Iterator[Finder]:
        writing, grammar, joint = self.writing, self._grammar, self._region.date_joint
        yield from identifiers.addresses(writing)
        yield from identifiers.labelled(writing)
        yield from signs.operators(writing)
        yield from calendar.dates(writing)
        yield from identifiers.shaped(writing)
        yield from calendar.times(grammar.hour_suffix)
        yield from counts.clock_times(writing, grammar.hour_suffix)
        yield from counts.named_dates(writing, grammar.day_marks, joint and f"(?:{joint} )?")
        yield from quantities.euros(writing)
        yield from quantities.money(writing)
        yield from quantities.dotted(writing)
        yield from quantities.fractions(writing)
        yield from counts.ordinals(grammar.ordinal)
        yield from quantities.measures(writing)
        yield from identifiers.hyphenated(writing, _is_word)
        yield from identifiers.mixed(_is_word)
        yield from counts.plain(writing, has_region=self._region.has_territory or self.code != "es")
        yield from counts.abbreviations(grammar.abbreviations)

    def say(self, span: Span, before: str) -> list[str]:
        match span:
            case Number(amount, noun):
                is_plural = compiled(self._grammar.cues.counted).fullmatch(noun)
                of = self._of(noun) if is_plural and _is_millions(amount) else ""
                return [f"{self._cardinal(amount, before, noun)} {of}".rstrip()]
            case Ordinal(digits, mark, noun):
                return [self._ordinal(digits, before, f"{mark} {noun}")]
            case Year(digits):
                return [self._numerals.words(digits, self._grammar.year_form)]
            case Fraction():
                return self._fraction(span)
            case Measure(amount, unit, scale, per):
                noun = self._region.unit(unit, singular=self._is_singular(amount, scale))
                return [*self._counted(amount, noun, before, scale), *map(self._region.per, per)]
            case Money():
                return [*self._money(span, before), *map(self._region.per, span.per)]
            case Code(groups) if self._grammar.phone and re.fullmatch(
                self._grammar.phone, " ".join(groups)
            ):
                return [f"{self._numerals.words(group)}," for group in groups[:-1]] + [
                    self._numerals.words(groups[-1])
                ]
            case Date():
                return self._date(span, before)
            case Time():
                return self._time(span)
        return super().say(span, before)

    def character(self, character: str) -> str:
        if character.isdecimal():
            return self._numerals.words(character)
        return self._grammar.letters.get(character.upper()) or super().character(character)

    def _cardinal(self, amount: Amount, before: str = "", noun: str = "") -> str:
        numerals, decimals = self._numerals, amount.decimals
        if not decimals:
            around = f"{before}#{'1' * (amount.whole == '1')} {noun}"
            form = _form(self._grammar.cardinals, around)
            return form[1:] if form.startswith("=") else numerals.words(amount.whole, form)
        by_digit = self._grammar.decimals_by_digit or len(decimals) > 2
        rest = numerals.digits(decimals) if by_digit else numerals.words(decimals)
        return f"{numerals.words(amount.whole)} {self._grammar.marks[amount.mark]} {rest}"

    def _ordinal(self, digits: str, before: str, after: str) -> str:
        digits = digits.lstrip("0") or "0"
        if digits == "0" or len(digits) > _MOST_ORDINAL_DIGITS:
            return self._numerals.words(digits)
        return self._numerals.words(digits, _form(self._grammar.ordinals, f"{before}#{after}"))

    def _is_singular(self, amount: Amount, scale: str = "") -> bool:
        # CLDR's Portuguese has "0 real", which nobody says.
        is_none = amount == Amount("0") and self.code != "fr"
        return not scale and not is_none and self._region.is_singular(amount)

    def _counted(self, amount: Amount, noun: str, before: str = "", scale: str = "") -> list[str]:
        """A round million is a noun itself: "un millón de euros"."""
        is_noun = _is_millions(amount)
        if scale:
            names = self._scales.get(scale.rstrip(".")) or self._scales[scale.swapcase()]
            scale, is_noun = names[not self._is_singular(amount)], names[0] != names[1]
        if is_noun and noun != self._region.unit("%", singular=False):
            noun = self._of(noun) + noun
        return [self._cardinal(amount, before, scale or noun), f"{scale} {noun}".lstrip()]

    def _of(self, noun: str) -> str:
        return next((of for start, of in self._grammar.of if re.match(start, noun)), "")

    def _money(self, money: Money, before: str) -> list[str]:
        grammar, amount = self._grammar, money.amount
        cents = amount.decimals.ljust(2, "0").lstrip("0")
        has_cents = (
            not money.scale and len(amount.decimals) <= 2 and money.currency not in ("¥", "JPY")
        )
        if has_cents:
            amount = Amount(amount.whole.lstrip("0") or "0")
        singular = self._is_singular(amount, money.scale)
        noun = money.name or self._region.currency(
            money.currency, singular=singular, noun_first=grammar.noun_first
        )
        parts = self._counted(amount, noun or name(money.currency, self.code), before, money.scale)
        if not (has_cents and cents):
            return parts
        small = grammar.cents[cents != "1"]
        if money.currency in ("€", "EUR"):
            small = (grammar.euro_cents or grammar.cents)[cents != "1"]
        if amount.whole == "0":
            return self._counted(Amount(cents), small, before)
        is_named = grammar.always_cents or len(cents) == 1
        rest = self._counted(Amount(cents), small) if is_named else [self._numerals.words(cents)]
        return [parts[0], " ".join(filter(None, [parts[1], grammar.before_cents, *rest]))]

    def _fraction(self, fraction: Fraction) -> list[str]:
        top, bottom, whole = fraction.top, fraction.bottom, fraction.whole
        unit = self._region.unit(fraction.unit, singular=not whole) if fraction.unit else ""
        if (top, bottom) == ("1", "2"):
            words = _form(self._grammar.halves, f"{whole}# {unit or fraction.noun}")
        elif (part := self._grammar.parts.get(bottom)) and int(top) < int(bottom):
            words = " ".join(self._counted(Amount(top), part[top != "1"]))
        else:
            words = f" {name('/', self.code)} ".join(map(self._numerals.words, (top, bottom)))
        if whole:
            return [self._numerals.words(whole), f"{name('&', self.code)} {words}", unit]
        return [words, unit]

    def _date(self, date: Date, before: str) -> list[str]:
        grammar, day = self._grammar, str(date.day) if date.day else ""
        if day and not grammar.first_day:
            day = self._ordinal(day, before, ". Tag")
        elif day:
            day = grammar.first_day if day == "1" else self._numerals.words(day)
        month = self._region.month_names.get(date.month, "")
        year = date.year and self._numerals.words(date.year, grammar.year_form)
        first, *rest = filter(None, (day, month, year))
        return [first, *(f"{self._region.date_joint} {each}".lstrip() for each in rest)]

    def _time(self, time: Time) -> list[str]:
        grammar, hour = self._grammar, Amount(str(time.hour))
        words = (grammar.past_the_hour if time.minute else grammar.on_the_hour).format(
            hour=self._numerals.words(hour.whole, grammar.hour_form),
            hours=" ".join(self.say(Measure(hour, "h"), "")),
            minute=self._numerals.words(str(time.minute), grammar.minute_form),
        )
        if time.second:
            words = " ".join(
                [words, name("&", self.code), *self.say(Measure(time.second, "s"), "")]
            )
        half = " ".join(map(self.character, time.half))
        return [words, half]


def _is_millions(amount: Amount) -> bool:
    return not amount.decimals and amount.whole.endswith("000000")


def _form(forms: Forms, around: str) -> str:
    return next((form for found, form in forms if compiled(found).search(around)), "numbering")


def _is_word(capitals: str) -> bool:
    return re.fullmatch(r"(?:[^AEIOU]{0,2}[AEIOU]{1,2}){2,}[^AEIOU]?", capitals) is not None
