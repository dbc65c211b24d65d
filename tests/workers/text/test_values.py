"""What is written in a language's usual ways, and read aloud, gives back the same value."""

import datetime
import random
import re
from decimal import Decimal

import pytest
from babel import dates, numbers

from tests.support.numbers import digits, value
from tests.support.reading import spoken

REGIONS = "en-US en-GB es es-ES es-MX es-AR fr fr-CA fr-CH de-DE de-AT de-CH it pt-BR pt-PT"
each_region = pytest.mark.parametrize("language", REGIONS.split())
TRIES = 60

TOTAL = {"en": "The total is", "es": "El total es", "fr": "Le total est", "de": "Die Summe ist"}
TOTAL |= {"it": "Il totale è", "pt": "O total é"}
POINT = r" (?:point|coma|punto|virgule|Komma|Punkt|virgola|vírgula) "
EURO = r"(?: d[ei] | d'| |^)[Ee]uros?\b(?: and| con| e\b)? ?"
CENT = r" (?:cents?|Cent|céntimos?|centimes?|centesim[oi]|cêntimos?)$"
ON = {"en": "On", "es": "El", "fr": "Le", "de": "Am", "it": "Il", "pt": "Em"}
LABELS = {
    "en": ("Your order number is", "The code is", "Your card ends in", "Invoice", "Dial extension"),
    "es": ("Su número de pedido es", "El código es", "Su tarjeta termina en", "Factura"),
    "fr": ("Votre numéro de commande est le", "Le code est", "La carte se termine par", "Facture"),
    "de": ("Ihre Bestellnummer lautet", "Der Code ist", "Die Karte endet auf", "Rechnung"),
    "it": ("Il numero d'ordine è", "Il codice è", "La carta termina con", "Fattura"),
    "pt": ("O número do pedido é", "O código é", "O cartão termina em", "Fatura"),
}


def after(lead, written, language):
    """How `written` is read at the end of a sentence that starts with `lead`."""
    words = spoken(f"{lead} {written}.", language)
    assert words.startswith(f"{lead} ") and words.endswith("."), (written, words)
    return words[len(lead) + 1 : -1]


def swiss(written, language):
    """Babel loses some of the apostrophes that group digits in Switzerland."""
    if not language.endswith("CH"):
        return written
    return re.sub(
        r"(?<![.,\d])[\d']*'\d+",
        lambda found: f"{int(found[0].replace(chr(39), '')):_}".replace("_", "’"),
        written,
    )


def whole_number(chance):
    """Of any length, and often round."""
    length = chance.randint(1, 11)
    return int(
        round(chance.randrange(10 ** (length - 1), 10**length), -chance.choice([0, 0, length - 1]))
    )


@each_region
def test_a_number_keeps_its_value(language):
    chance, locale = random.Random(language), language.replace("-", "_")
    for _ in range(TRIES):
        whole, decimals = whole_number(chance), chance.choice(["", "", "5", "05", "75", "0625"])
        number = Decimal(f"{whole}.{decimals}") * (sign := chance.choice([1, 1, -1]))
        grouped = whole > 10**8 or chance.random() < 0.7
        written = numbers.format_decimal(
            number, locale=locale, decimal_quantization=False, group_separator=grouped
        )
        words = after(TOTAL[language[:2]], swiss(written, language), language)
        words, signs = re.subn("^(?:minus|menos|moins|meno) ", "", words)
        first, *rest = re.split(POINT, words)
        assert (value(first, language), signs) == (whole, sign < 0), (written, words)
        if decimals == "75" and len(rest[0].split()) != 2:
            assert value(rest[0], language) == 75, (written, words)
        else:
            assert digits("".join(rest), language) == decimals, (written, words)


@each_region
def test_an_amount_of_money_keeps_its_value(language):
    chance, locale = random.Random(language), language.replace("-", "_")
    for _ in range(TRIES):
        whole = chance.choice([0, 1, whole_number(chance), whole_number(chance)])
        cents = chance.choice([0, 1, chance.randrange(100), chance.randrange(100)])
        written = numbers.format_currency(Decimal(f"{whole}.{cents:02}"), "EUR", locale=locale)
        words = after(TOTAL[language[:2]], swiss(written, language), language)
        *euros, rest = re.split(EURO, re.sub(CENT, "", words))
        said = [value(each, language) if each else 0 for each in ("".join(euros), rest)]
        assert said == [whole, cents], (written, words)
        assert euros or re.search(CENT, words), (written, words)


@each_region
def test_a_date_keeps_its_value(language):
    chance, locale = random.Random(language), language.replace("-", "_")
    months = dates.get_month_names("wide", locale=locale)
    for _ in range(TRIES):
        day = datetime.date(1950, 1, 1) + datetime.timedelta(chance.randrange(36500))
        named = [dates.format_date(day, form, locale) for form in ("medium", "long")]
        written = chance.choice(
            [*named, dates.format_skeleton("yMd", day, locale=locale), str(day)]
        )
        words = after(ON[language[:2]], written, language)
        before, month, rest = re.sub(r"\b(?:the|of|de)\b|,", "", words).partition(months[day.month])
        assert month, (written, words)
        if not before.strip():  # "March fourth, twenty twenty one"
            before, rest = re.fullmatch(r"(.+?(?:st|nd|rd|th)) (.+)", rest).groups()
        if language.startswith("en") and "thousand" not in rest:
            rest = rest.strip().replace(" ", " hundred ", 1).replace("hundred hundred", "hundred")
        assert (value(before, language), value(rest, language)) == (day.day, day.year), (
            written,
            words,
        )


@each_region
def test_an_identifier_comes_out_whole_with_no_word_added(language):
    chance = random.Random(language)
    for _ in range(TRIES):
        characters = chance.choice(["0123456789", "0012", "0123456789BCGKLMVW"])
        groups = [
            "".join(chance.choices(characters, k=chance.randint(2, 4))) + chance.choice("0159")
            for _ in range(chance.randint(1, 4))
        ]
        written = chance.choice("-- ").join(groups)
        words = after(chance.choice(LABELS[language[:2]]), written, language)
        assert digits(words, language) == "".join(groups), (written, words)
