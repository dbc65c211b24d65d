"""A segment's text for a model that reads words and numbers by itself."""

from collections.abc import Sequence
from functools import cache

import regex

from antiphon_workers.text import markup
from antiphon_workers.text.languages.figures import Figures
from antiphon_workers.text.origins import positions
from antiphon_workers.text.rewriting import SINGLE_SPACES, rewrite, table
from antiphon_workers.text.spans import say_as
from antiphon_workers.text.spans.scanning import Finder
from antiphon_workers.text.verbalising import pieces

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
_TIDY = SINGLE_SPACES + table((r"(?<=\w) (?=,(?!\w))|(?<=\p{L}) (?=[.;:!?](?!\w))", ""))


def with_signs_as_words(text: str, language: str, more: Sequence[Finder] = ()) -> str:
    """`text` cleaned, with its operators and English shorthand written out, and what `more` finds.

    With no `language`, only what `say-as` asks to have spelt is changed.
    """
    cleaned = positions(text).rewritten(markup.RULES)
    given = list(say_as.marked(text, cleaned, None, lambda: None))
    finders = (*_finders(language), *more) if language else ()
    if not finders and not given:
        return cleaned.text
    said = pieces(cleaned.text, Figures(language), finders, given)
    return rewrite("".join(piece.text for piece in said), _TIDY)


def readable(text: str, language: str) -> str:
    """`text` cleaned, or "" if it has nothing to say.

    With no `language` and no clue to one, signs stay for the model to read, since a word of the
    wrong language would be worse.
    """
    if not (language := language.partition("-")[0]):
        cleaned = markup.clean(text)
        language = next((code for code, clue in _CLUES.items() if clue.search(cleaned)), "")
    text = with_signs_as_words(text, language)
    return text if regex.search(r"[\p{L}\p{N}<>≤≥=≠+−±×÷*#✓✗]", text) else ""


@cache
def _finders(language: str) -> tuple[Finder, ...]:
    return tuple(Figures(language).finders())
