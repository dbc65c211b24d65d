"""A segment's text for a model that reads words and numbers by itself."""

import regex

from antiphon_workers.text import signs
from antiphon_workers.text.english import shorthand
from antiphon_workers.text.markup import clean
from antiphon_workers.text.rewriting import rewrite

# What gives a language away, in order: Japanese has Han too. The words are English only.
_CLUES = {
    "ja": regex.compile(r"[\p{Hiragana}\p{Katakana}]"),
    "ko": regex.compile(r"\p{Hangul}"),
    "zh": regex.compile(r"\p{Han}"),
    "ru": regex.compile(r"\p{Cyrillic}"),
    "en": regex.compile(
        r"(?i)\b(?:the|and|is|are|you|your|with|this|that|it|if|of|to|for|press|dial|please)\b"
    ),
}


def with_signs_as_words(text: str, language: str) -> str:
    """A cleaned text with its operators and English shorthand written out."""
    if language == "en":
        text = rewrite(text, shorthand.RULES)
    return rewrite(text, signs.operators(language))


def readable(text: str, language: str) -> str:
    """`text` cleaned, or "" if it has nothing to say.

    With no `language` and no clue to one, signs stay for the model to read, since a word of the
    wrong language would be worse.
    """
    text = clean(text)
    clues = (code for code, clue in _CLUES.items() if clue.search(text))
    if language := language.partition("-")[0] or next(clues, ""):
        text = with_signs_as_words(text, language)
    return text if regex.search(r"[\p{L}\p{N}<>≤≥=≠+−±×÷*#✓✗]", text) else ""
