"""A segment's text for a voice that takes phonemes: words and pauses, and nothing else.

written ──markup──▶ cleaned ──spans──▶ classified ──languages──▶ words ──▶ pauses
"""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import regex

from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text import markup
from antiphon_workers.text.languages.english import English
from antiphon_workers.text.languages.figures import Figures
from antiphon_workers.text.languages.numerals import Uninflected, has_rules
from antiphon_workers.text.languages.tabled import Tabled
from antiphon_workers.text.languages.tables import GRAMMARS
from antiphon_workers.text.origins import Origin, Traced, positions
from antiphon_workers.text.rewriting import SINGLE_SPACES, Rule, any_of, table
from antiphon_workers.text.spans import interjections, say_as, signs
from antiphon_workers.text.spans.scanning import Finder
from antiphon_workers.text.spans.writing import NEVER
from antiphon_workers.text.verbalising import Piece, pieces
from antiphon_workers.text.words import written_words

_MARKS = {"。": ". ", "！": "! ", "？": "? ", "，": ", ", "、": ", ", "；": "; ", "：": ": "}
_MARKS |= {"｡": ". ", "､": ", ", "（": "(", "）": ")", "～": "~", "…": "...", "’": "'"}
_FOR_ESPEAK = table(
    (any_of(_MARKS), lambda found: _MARKS[found[0]]),
    (r"(?![0-9])\p{Nd}", lambda found: str(unicodedata.digit(found[0]))),
    (r"(?<=\d ?)(?:º ?|° )(?=[CF]\b)", "°"),  # Many keyboards have only the ordinal's mark.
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
    (r"\s{2,}", " "),
    (r" (?=[,.;:!?](?!\w))|(?<=\b(?:d|un)') ", ""),
    (r"[,;:](?=[,.;:!?])|(?<=[.!?])[,.]+|\A[\s,.;:!?]+(?!\w)|\A, ", ""),
    (r"\A | \Z", ""),
)
_CLEANING = markup.RULES + _FOR_ESPEAK
_TAG = regex.compile(r"<[A-Za-z][\w:-]*+\s[^<>=]*+=[^<>]*+>(?P<rest>\w*+)")
_CAPITAL = regex.compile(r"(?<![\w'])[A-Z](?![\w'])")
_WORD = regex.compile(r"(?=\S)[^\w\s-]*+(?P<sounds>\w(?:[^\s-]*\w)?)?[^\s-]*+-*+")
_WARMING = (
    "Dr. J. Lee's code 12-345, AB-123 or IV: $1,250.50-$2, ($3), 5m, 4s, 5-7 kg, 1/2, 2 -"
    " 9, 150-175 and "
    "1984, 2019, 1492, 12345, 9-5, 1-2-3, 1.2.3 on 3/4/2021 at 5:30, 1º, 2e, am 3. Mai in Reno, NV."
)


class _Source(NamedTuple):
    origin: Origin
    is_spelt: bool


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
    notice = trace.notice if trace else lambda _: None
    cleaned = positions(text).rewritten(_CLEANING)
    legible = cleaned.rewritten(_other_scripts(language))
    if passed_over := legible.text != cleaned.text:
        notice(LETTERS_PASSED_OVER)
    legible = legible.rewritten(SINGLE_SPACES)
    reader, finders = _reader(language, by_letter)
    given = list(say_as.marked(text, legible, reader.writing, lambda: notice(say_as.MISFIT)))
    said = _traced(pieces(legible.text, reader, finders, given), legible, text).rewritten(_PAUSES)
    if not any(map(str.isalnum, said.text)):
        return Spoken(text, "", (), frozenset(), passed_over)
    return Spoken(text, said.text, tuple(_words(said)), _letters(said, reader), passed_over)


def warm_up(language: str, *, by_letter: bool = False) -> None:
    """Compile a language's patterns, which would otherwise delay its first call by about 0.1 s."""
    read_aloud(_WARMING, language, by_letter=by_letter)


def _other_scripts(language: str) -> tuple[Rule, ...]:
    family = language.partition("-")[0]
    if family == "en":
        return _NOT_ENGLISH
    return () if family in ("zh", "cmn", "yue", "ja") else _IDEOGRAPHS


@cache
def _reader(language: str, by_letter: bool) -> tuple[Figures, tuple[Finder, ...]]:
    family = language.partition("-")[0]
    known = NEVER if by_letter else signs.KNOWN_TO_ESPEAK
    reader: Figures
    more: list[Finder] = []
    if family == "en":
        reader = English(day_first=language not in ("en", "en-US"))
    elif family in GRAMMARS:
        reader = Tabled(language, GRAMMARS[family])
    else:
        reader = Uninflected(family) if by_letter and has_rules(family) else Figures(family)
        more += signs.beside_figures(family, known)
    if family == "en" and not by_letter:
        known = r"&|(?<=\b[A-G])#"
    return reader, (interjections.FINDER, *reader.finders(), *more, *signs.remaining(known))


def _traced(said: Iterable[Piece], cleaned: Traced[int], written: str) -> Traced[_Source]:
    """Each character of the spoken text, with the written words that it stands for."""
    plain: list[_Source] = []
    for index, word in enumerate(written_words(written)):
        plain += [_Source(Origin(index, index), False)] * len(word)
    # A tag with spaces in it is several written words, which go with the text that it opens.
    for tag in _TAG.finditer(written):
        opened = _Source(
            Origin(plain[tag.start()].origin.first, plain[tag.end() - 1].origin.last), False
        )
        plain[tag.start("rest") : tag.end("rest")] = [opened] * len(tag["rest"])
    plain = [plain[source] for source in cleaned.sources]
    texts: list[str] = []
    sources: list[_Source] = []
    for text, start, end, is_verbatim, is_spelt in said:
        texts.append(text)
        if is_verbatim:
            sources += plain[start:end]
        else:
            origin = Origin(plain[start].origin.first, plain[max(start, end - 1)].origin.last)
            sources += [_Source(origin, is_spelt)] * len(text)
    return Traced("".join(texts), sources)


def _words(said: Traced[_Source]) -> list[Word]:
    """A hyphen parts two words only if they were written apart, as "J. Lee" was."""
    words: list[Word] = []
    for found in _WORD.finditer(said.text):
        start, end = found.span("sounds" if found["sounds"] else 0)
        origin = Origin(said.sources[start].origin.first, said.sources[end - 1].origin.last)
        if words and said.text[found.start() - 1] == "-" and words[-1].origin == origin:
            words[-1] = Word(words[-1].text + found[0], words[-1].start, origin)
        else:
            words.append(Word(found[0], found.start(), origin))
    return words


def _letters(said: Traced[_Source], reader: Figures) -> frozenset[int]:
    """Outside a span, a capital by itself may be a word: the "A" and "I" of English."""
    words = "AI" if reader.code == "en" else "AEIOUY"
    return frozenset(
        found.start()
        for found in _CAPITAL.finditer(said.text)
        if said.sources[found.start()].is_spelt or found[0] not in words
    )
