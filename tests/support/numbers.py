"""The way back from number words to a value. Its words are its own, and not CLDR's."""

import re
from functools import cache

_ONES = {
    "en": "zero/oh one/first two/second three/third four five/fifth six seven"
    " eight/eighth nine/ninth"
    " ten eleven twelve/twelfth thirteen fourteen fifteen sixteen seventeen eighteen nineteen",
    "es": "cero uno/un/una/ún/primero dos/dós tres/trés cuatro cinco seis/séis siete"
    " ocho nueve diez"
    " once doce trece catorce quince dieciséis diecisiete dieciocho diecinueve",
    "fr": "zéro un/une/premier deux trois quatre cinq six sept huit neuf dix onze douze treize"
    " quatorze quinze seize",
    "de": "null eins/ein/eine/ersten zwei drei/dritten vier fünf sechs sieben/siebten"
    " acht/achten neun"
    " zehn elf zwölf dreizehn vierzehn fünfzehn sechzehn siebzehn achtzehn neunzehn",
    "it": "zero uno/un/una/primo due tre/tré quattro cinque sei sette otto nove dieci undici dodici"
    " tredici quattordici quindici sedici diciassette diciotto diciannove",
    "pt": "zero um/uma/primeiro dois/duas três quatro cinco seis sete oito nove dez onze doze treze"
    " catorze quinze dezesseis/dezasseis dezessete/dezassete dezoito dezenove/dezanove",
}
_TENS = {
    "en": "twenty/twentieth thirty/thirtieth forty fifty sixty seventy eighty ninety",
    "es": "veinte/veinti treinta cuarenta cincuenta sesenta setenta ochenta noventa",
    "fr": "vingt/vingts trente quarante cinquante soixante septante"
    " huitante/quatrevingts?+ nonante",
    "de": "zwanzig dreißig/dreissig vierzig fünfzig sechzig siebzig achtzig neunzig",
    "it": "venti? trenta? quaranta? cinquanta? sessanta? settanta? ottanta? novanta?",
    "pt": "vinte trinta quarenta cinquenta sessenta setenta oitenta noventa",
}
_OTHERS = {
    "en": {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "and|th": None},
    "es": {"cien(?:t[oa]s?)?": 100, "quinient[oa]s": 500, "sete": 7, "nove": 9, "mil": 10**3}
    | {"mill(?:ón|ones)": 10**6, "y": None},
    "fr": {"cents?": 100, "mille": 10**3, "millions?": 10**6, "milliards?": 10**9, "et": None},
    "de": {"hundert": 100, "tausend": 10**3, "million(?:en)?": 10**6, "milliarden?": 10**9}
    | {"und|s?ten": None},
    "it": {"cent(?:o(?!tt))?": 100, "mille|mila": 10**3, "milion[ei]": 10**6, "miliard[oi]": 10**9},
    "pt": {"cem|cent[oa]s?": 100, "duzent[oa]s": 200, "trezent[oa]s": 300, "quinhent[oa]s": 500}
    | {"mil": 10**3, "milh(?:ão|ões)": 10**6, "bilh(?:ão|ões)": 10**9, "e": None},
}


@cache
def _table(family):
    table = dict(_OTHERS[family])
    for first, step, row in (0, 1, _ONES[family]), (20, 10, _TENS[family]):
        for index, names in enumerate(row.split()):
            table |= dict.fromkeys(names.split("/"), first + step * index)
    return {re.compile(name): number for name, number in table.items()}


def value(words, language):
    """Fails unless `words` are one whole number and nothing else."""
    table = _table(language[:2])
    parts = []
    for word in words.lower().replace("quatre-vingt", "quatrevingt").replace("-", " ").split():
        while word:
            found = [(m.end(), each) for name, each in table.items() if (m := name.match(word))]
            assert found, f"{word!r} in {words!r} is no number"
            end, number = max(found, key=lambda match: match[0])
            word = word[end:]
            if number is not None and (number == 100 or number >= 1000):
                smaller = [part for part in parts if part < number]
                parts = [*parts[: len(parts) - len(smaller)], (sum(smaller) or 1) * number]
            elif number is not None:
                parts.append(number)
    assert parts, f"{words!r} has no number"
    return sum(parts)


def digits(words, language):
    """Fails unless each of `words` is one digit or one letter."""
    said = re.findall(r"[^\s,]+", words)
    found = "".join(word if word.isupper() else str(value(word, language)) for word in said)
    assert len(found) == len(said), words
    return found
