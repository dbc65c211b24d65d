"""A segment's text for a voice that takes phonemes: words and pauses, and nothing else."""

from dataclasses import dataclass
from functools import cache

import regex
from unicode_rbnf import RbnfEngine

from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text import markup, signs
from antiphon_workers.text.english import rules as english
from antiphon_workers.text.origins import Origin, rewrite_traced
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
_HINTS = table((r"(?<=\b[A-Z]-A-) (?=[A-Z]\b)|(?<=\bA)-(?= )", ""))
_LETTER = regex.compile(r"(?<![\w'])(?:[B-HJ-Z](?![\w'])|A(?![\w' ])|I(?=-)|(?<=-)I\b)")
_MOST_DIGITS = 12
_CLEANING = markup.RULES + _FOR_ESPEAK


@dataclass(frozen=True)
class Word:
    """Spoken characters with no space among them, and the written words that they stand for."""

    text: str
    start: int
    """Its place in `Spoken.text`."""
    origin: Origin


@dataclass(frozen=True)
class Spoken:
    written: str
    text: str
    """Words, with the marks `,.;:!?` for pauses. It is empty if there is nothing to say."""
    words: tuple[Word, ...]
    letters: frozenset[int]
    """The places in `text` of the capitals that are said by name, like the A of "K A 7"."""
    letters_passed_over: bool
    """Whether letters of a script that the voice can't read were left out."""


LETTERS_PASSED_OVER = (
    "the voice passed over letters that it can't read; choose a voice of the text's language"
)


def read_aloud(
    text: str, language: str, *, by_letter: bool = False, trace: Trace | None = None
) -> Spoken:
    """What a voice of `language`, such as `en-US`, should say for `text`.

    A voice that reads `by_letter` has no espeak to say its digits and signs. `trace` gets a
    notice if letters are left out.
    """
    cleaned = rewrite(text, _CLEANING)
    passed_over = rewrite(cleaned, _other_scripts(language)) != cleaned
    if trace and passed_over:
        trace.notice(LETTERS_PASSED_OVER)
    rules = _CLEANING + _other_scripts(language) + _reading(language, by_letter)
    hinted = rewrite(text, rules)
    if not any(map(str.isalnum, hinted)):
        return Spoken(text, "", (), frozenset(), passed_over)
    traced = rewrite_traced(text, rules + _HINTS)
    letters = frozenset(
        len(rewrite(hinted[: found.start()] + "X", _HINTS)) - 1
        for found in _LETTER.finditer(hinted)
    )
    words, start = [], 0
    for word, origin in traced.words():
        words.append(Word(word, start := traced.text.index(word, start), origin))
        start += len(word)
    return Spoken(text, traced.text, tuple(words), letters, passed_over)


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
