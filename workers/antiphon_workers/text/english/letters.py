"""Letters that are said by name: those of codes, acronyms and initials.

espeak takes an "A" that has a word after it for the article, and "A-" for the letter.
"""

import regex

from antiphon_workers.text.english import capitals, lexicon
from antiphon_workers.text.english.numbers import cardinal, digits
from antiphon_workers.text.rewriting import Match, any_of, table

_LETTERED = rf"\b(?i:{any_of(lexicon.LETTERED)})s?"
_TITLE = any_of([*lexicon.TITLES, *lexicon.TITLES.values()])
_CODE_LABEL = (
    r"\b(?i:(?<!(?:promo|coupon|discount|use|dress) )code|reference|locator|confirmation|plate"
    r"|(?:confirmation|booking|reference|serial|tracking|policy) number)(?::| is:?)? "
)


def spelt(letters: str) -> str:
    """With hyphens, espeak says the letters' names."""
    return "-".join(letter.upper() for letter in letters if letter.isalpha())


def _one_by_one(found: Match) -> str:
    symbols = regex.findall(r"\w", found[0])
    return " ".join(digits(each) if each.isdigit() else each.upper() for each in symbols)


def _mixed(found: Match) -> str:
    """A code such as "AB12" or "X7K9PQ". Short numbers are amounts, unless the code is long."""
    runs = regex.findall(r"\d+|\p{L}+", found[0])
    words = []
    for run in runs:
        if run.isdigit():
            words.append(cardinal(run) if len(run) <= 2 and len(runs) <= 3 else digits(run))
        elif len(run) > 3 and len(runs) == 2 and capitals.is_word(run):
            words.append(run.capitalize())
        else:
            words.append(" ".join(run.upper()))
    return " ".join(words)


EARLY = table(
    # Before any of these can be taken for a unit, as the "7 W" of "K 7 W 2" would.
    (
        r"(?<![\w.,'’$/-])(?=(?:\d[ -]){0,9}\p{L}\b)[A-Z\d](?:[ -][A-Z\d]){3,}+(?![\w'’]|[.,:/]\d)",
        _one_by_one,
    ),
    (
        rf"(?<={_CODE_LABEL})(?=(?:\d[ -]){{0,30}}\p{{L}}\b)[^\W_](?:[ -][^\W_]){{2,}}+(?![\w'’])",
        _one_by_one,
    ),
    (
        rf"(?<=\p{{Ll}}(?::)? )(?<={_CODE_LABEL})(?=\d*+[A-Z])[A-Z\d]{{2,12}}+\b"
        r"(?![ -]\p{Lu}{2}|-\d)",
        _one_by_one,
    ),
    (
        rf"(?<=(?:{_LETTERED}|Apt\.?) (?:\d\d?[A-Z](?:,|,? and|,? or) ){{0,8}})"
        r"\d{1,2} ?[A-Z]\b(?![.-]\p{Lu})",
        _mixed,
    ),
)
"""These run before the rules for numbers."""

CODES = table(
    (r"(?<![\w.,])(?=\d*+[A-Z])(?=[A-Z]*+\d)[A-Z\d]++(?![\w]|[.,]\d)", _mixed),
    (r"(?<![\w.,])(?=(?:[a-z]{0,3}+\d++[a-z]{1,3}+\d|[a-z]{1,3}+\d++[a-z]))[a-z\d]++\b", _mixed),
    (r"\b[A-Z]{2,3}(?=-\d{3})", lambda found: " ".join(found[0])),
    (r"(?<=\d)a\b|\ba(?=\d)", "A"),
)
"""These run once units and ordinals have taken their digits."""

NAMES = table(
    # An initial has a title, a first name or another initial beside it, or opens the sentence. Any
    # other letter's full stop ends a sentence.
    (
        rf"(?<![\w.-])(?=\p{{Lu}}\. \p{{Lu}})(?<!{_LETTERED}:? |\b\p{{Lu}}(?:,| or| and| to)? )"
        rf"(?:(?<=^\W{{0,3}}|[.!?:] |\b(?:{_TITLE}|\p{{Lu}}\p{{Ll}}+|by|from|with|for|to|and) )"
        rf"|(?=\p{{Lu}}\. \p{{Lu}}\. ))(\p{{Lu}})\. (?!{any_of(lexicon.OPENING_WORDS)}\b(?!\.))",
        r"\1-",
    ),
    (rf"\b{any_of(capitals.SPELT)}\b", lambda found: spelt(found[0])),
    # espeak tries to pronounce these, and an acronym that has no small letter beside it.
    (r"\b(?=[A-Z]*[AEIOU])[A-Z]{4,}+\b(?!['’])", lambda found: spelt(found[0])),
    (r"(?<=^|[.,:;!?] )(?!OK|PIN|MAY)[A-Z]{2,3}(?=[.,:;!?]|$)", lambda found: spelt(found[0])),
    (rf"(?<={_LETTERED} )a(?= (?:is|or|and|to|for|if|in|on)\b)", "A"),
    (r"(?<=\b[A-Z]-)A-(?=[A-Z]\b|\w+-|\p{Ll})", "A- "),
    # The article has a capital only at the start of a sentence, or in a title.
    (
        rf"(?<=[\p{{L}}\d],? |\w[-&/]|& )"
        rf"(?!(?<!{_LETTERED} )(?<=\b\p{{Lu}}\p{{Ll}}+ )A \p{{Lu}}\p{{Ll}})A(?= )"
        r"|\bA(?= (?:[A-Z]\b(?!-\p{Ll})|(?:is|was|and|or|to|as|for|in|stands|equals|times)\b(?!-)"
        r"|(?:plus|minus) ))",
        "A-",
    ),
)
"""These run last."""
