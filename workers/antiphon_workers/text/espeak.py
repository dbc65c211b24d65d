"""A segment's text as espeak-ng should be given it: words and pauses, and nothing else."""

from collections.abc import Iterator
from functools import cache

from unicode_rbnf import RbnfEngine

from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text import markup, signs
from antiphon_workers.text.english import rules as english
from antiphon_workers.text.rewriting import SINGLE_SPACES, Match, Rule, any_of, rewrite, table

_MARKS = {"。": ". ", "！": "! ", "？": "? ", "，": ", ", "、": ", ", "；": "; ", "：": ": "}
_MARKS |= {"｡": ". ", "､": ", ", "（": "(", "）": ")", "～": "~", "…": "...", "’": "'"}
_FOR_ESPEAK = table(
    (any_of(_MARKS), lambda found: _MARKS[found[0]]),
    (r"\p{L}{60}(?=\p{L})", r"\g<0> "),  # espeak drops the end of a very long word
)
# espeak would say "Chinese letter" for each of these, or spell them out by name.
_IDEOGRAPHS = table((r"[\p{Han}\p{Hiragana}\p{Katakana}ー]+", " "))
_NOT_ENGLISH = table((r"(?:(?![\p{Latin}\p{Greek}µ])\p{L}\p{M}*)+", " "))
_PAUSES = table(
    (r"(?<!\. ?)\.(?: ?\.)++(?=\W*+\Z)", "."),
    # espeak would run the words on either side of these together, or pass without a pause.
    (r"\.(?: ?\.)+|—|(?<!\S)[-–]+(?!\S)|--|(?<!\w)\(|\)(?= \w)|(?<=\s)\|(?=\s)", ", "),
    (r"[\p{Ps}\p{Pe}\p{Pi}\p{Pf}\"|_^\\]", " "),
    (r"\s+", " "),
    (r" (?=[,.;:!?](?!\w))", ""),
    (r"[,;:](?=[,.;:!?])|(?<=[.!?])[,.]+|\A[\s,.;:!?]+(?!\w)", ""),
)
# The signs that espeak reads well, in English and in other languages.
_KNOWN_IN_ENGLISH = r"&|(?<=\b[A-G])#"
_KNOWN_ELSEWHERE = r"[$€£¥°²³@§]"
# espeak takes the "A" of "J-A-Lee" for the article, unless a space follows its hyphen.
_MIDDLE_INITIAL = table((r"(?<=\b[A-Z]-)A-(?=\w)", "A- "))
_HINTS = table((r"(?<=\b[A-Z]-A-) (?=[A-Z]\b)|(?<=\bA)-(?= )", ""))
_MOST_DIGITS = 12
_CLEANING = markup.RULES + _FOR_ESPEAK

LETTERS_PASSED_OVER = (
    "the voice passed over letters that it can't read; choose a voice of the text's language"
)


def speakable(
    text: str, language: str, *, by_letter: bool = False, trace: Trace | None = None
) -> str:
    """What a voice of `language`, such as `en-US`, should say for `text`. It may be nothing.

    A voice that reads `by_letter` has no espeak to say its digits and signs. `trace` gets a
    notice if letters are left out.
    """
    cleaned = rewrite(text, _CLEANING)
    legible = rewrite(cleaned, _other_scripts(language))
    if trace and legible != cleaned:
        trace.notice(LETTERS_PASSED_OVER)
    text = rewrite(legible, _reading(language, by_letter))
    return text if any(character.isalnum() for character in text) else ""


def with_hints(text: str) -> str:
    """A speakable text, ready for espeak."""
    return rewrite(text, _MIDDLE_INITIAL)


def without_hints(text: str) -> str:
    """A speakable text as a reader should see it. The "A-" that guides espeak is no A minus."""
    return rewrite(text, _HINTS)


def pieces(phonemes: list[str], most: int) -> Iterator[list[str]]:
    """Cut a long sentence at a clause, or else a word, as near as can be to even lengths."""
    while len(phonemes) > most:
        even = len(phonemes) // (len(phonemes) // most + 1)
        words = [i for i in range(even // 3, most) if phonemes[i] == " "]
        clauses = [i for i in words if phonemes[i - 1] in ".?!;:,"]
        cut = min(clauses or words or [even], key=lambda i: abs(i - even))
        yield phonemes[:cut]
        phonemes = phonemes[cut + (phonemes[cut] == " ") :]
    yield phonemes


@cache
def rules(language: str, by_letter: bool) -> tuple[Rule, ...]:
    """Every rule that `speakable` runs."""
    return _CLEANING + _other_scripts(language) + _reading(language, by_letter)


def _other_scripts(language: str) -> tuple[Rule, ...]:
    family = language.partition("-")[0]
    if family == "en":
        return _NOT_ENGLISH
    return () if family in ("zh", "cmn", "yue", "ja") else _IDEOGRAPHS


@cache
def _reading(language: str, by_letter: bool) -> tuple[Rule, ...]:
    family = language.partition("-")[0]
    if family == "en":
        known = _KNOWN_IN_ENGLISH
        words = english.rules(day_first=language not in ("en", "en-US"))
    else:
        words, known = signs.operators(family), _KNOWN_ELSEWHERE
    if by_letter:
        words += signs.remaining(family) + _numbers(family)
    else:
        words += signs.remaining(family, known)
    return SINGLE_SPACES + words + _PAUSES + SINGLE_SPACES


def _numbers(family: str) -> tuple[Rule, ...]:
    """Numbers in their plain, uninflected form, if Unicode's CLDR has rules for the language."""
    if family not in RbnfEngine.get_supported_languages():
        return ()
    engine = RbnfEngine.for_language(family)

    def spell(found: Match) -> str:
        by_digit = found[0].startswith("0") or len(found[0]) > _MOST_DIGITS
        numbers = found[0] if by_digit else [found[0]]
        return f" {' '.join(engine.format_number(int(each)).text for each in numbers)} "

    return table((r"\d+", spell), ("\u00ad", ""))
