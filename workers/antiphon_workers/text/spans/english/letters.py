"""Letters that are said by name: those of seats, acronyms and initials."""

from itertools import pairwise

from antiphon_workers.text.rewriting import Match, any_of
from antiphon_workers.text.spans import identifiers
from antiphon_workers.text.spans.english import capitals, lexicon
from antiphon_workers.text.spans.kinds import Letters, Ordinal, Words, number
from antiphon_workers.text.spans.scanning import Spans, finder, holds, numeric
from antiphon_workers.text.spans.writing import DOT, START

_LETTERED = rf"\b(?i:{any_of(lexicon.LETTERED)})s?"
_TITLE = any_of([*lexicon.TITLES, *lexicon.TITLES.values()])
_REGNAL = rf"(?<=\b{any_of(lexicon.REGNAL_NAMES)} )"
_COUNTED = (
    rf"(?i)(?<=\b(?:{any_of(lexicon.LETTERED)}|act|article|book|bowl|chapter|class|episode|level"
    r"|phase|schedule|stage|tier|title|volume|war) )"
)


def _spelt(found: Match) -> Spans:
    return Letters("".join(filter(str.isalpha, found[0])).upper())


def _roman_numeral(found: Match) -> Spans:
    """espeak would say "Henry Roman eight"."""
    values = [{"I": 1, "V": 5, "X": 10}[letter] for letter in found[0]]
    value = str(sum(-this if this < next_ else this for this, next_ in pairwise([*values, 0])))
    if holds(_REGNAL, found.string, found.start()):
        return Words("the"), Ordinal(value)
    # Unless a word before it takes a number, "IV" is the drip and "XX" is a blank.
    if found[0] in ("IV", "XX", "XXX") and not holds(_COUNTED, found.string, found.start()):
        return _spelt(found)
    return number(value)


# The "12K" of a seat is no amount, and its "3L" no volume.
SEATS = numeric(
    rf"(?=\d)(?<=(?:{_LETTERED}|Apt\.?) (?:\d\d?[A-Z](?:,|,? and|,? or) ){{0,8}})"
    r"\d{1,2} ?[A-Z]\b(?![.-]\p{Lu})",
    lambda found: identifiers.runs(found[0], capitals.is_word),
)

FINDERS = (
    finder(r"\b(?=[IVX]{2})X{0,3}(?:IX|IV|V?I{0,3})(?!\w)(?<=\w)", _roman_numeral),
    finder(rf"(?=\p{{L}}\.\p{{L}}){START}(?:\p{{L}}\.)+\p{{L}}\b{DOT}", _spelt),
    *capitals.FINDERS,
    # An initial has a title, a first name or another initial beside it, or opens the sentence. Any
    # other letter's full stop ends a sentence.
    finder(
        rf"(?=\p{{Lu}}\. \p{{Lu}})(?<![\w.-]|{_LETTERED}:? |\b\p{{Lu}}(?:,| or| and| to)? )"
        rf"(?:(?<=^\W{{0,3}}|[.!?:] |\b(?:{_TITLE}|\p{{Lu}}\p{{Ll}}+|by|from|with|for|to|and) )"
        rf"|(?=\p{{Lu}}\. \p{{Lu}}\. ))(\p{{Lu}})\. (?!{any_of(lexicon.OPENING_WORDS)}\b(?!\.))",
        lambda found: Letters(found[1], initial=True),
    ),
    # espeak tries to pronounce these, and an acronym that has no small letter beside it.
    finder(
        rf"\b(?=[A-Z]{{2}})(?:{any_of(capitals.SPELT)}\b|(?=[A-Z]*[AEIOU])[A-Z]{{4,}}+\b(?!['’])"
        r"|(?<=^|[.,:;!?] )(?!OK|PIN|MAY)[A-Z]{2,3}(?=[.,:;!?]|$))",
        _spelt,
    ),
    finder(
        rf"a(?:(?<={_LETTERED} a)(?= (?:is|or|and|to|for|if|in|on)\b)|(?<=\da)\b|(?<=\ba)(?=\d))",
        Letters("A"),
    ),
    # The article has a space after it, and a capital only at the start of a sentence or in a title.
    finder(
        r"(?=A(?![\w']))(?<![\w'])(?:A(?! )|(?<=[\p{L}\d%],? |\w[-&/]|[&=+<>×÷−] ?)"
        rf"(?!(?<!{_LETTERED} )(?<=\b\p{{Lu}}\p{{Ll}}+ )A \p{{Lu}}\p{{Ll}})A"
        r"|A(?= (?:[A-Z]\b(?!-\p{Ll})|(?:is|was|and|or|to|as|for|in|stands|equals|times)\b(?!-)"
        r"|(?:plus|minus|[&=+<>×÷−]) )))",
        Letters("A"),
    ),
)
