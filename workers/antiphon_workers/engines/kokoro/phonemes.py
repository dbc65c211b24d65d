"""Turns plain text into Kokoro's symbols.

English comes from the makers' dictionary first. The rest is espeak-ng's, respelt in their way.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from antiphon_workers.engines.kokoro.english import looked_up
from antiphon_workers.runtime.engine import EngineContext, MissingPartError, SetupError
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.phonemes.dictionary import Dictionary
from antiphon_workers.text.phonemes.espeak import Espeak
from antiphon_workers.text.phonemes.passages import passages
from antiphon_workers.text.phonemes.phrases import (
    SENTENCE_END,
    Phrase,
    Symbol,
    phrases_of,
    symbols_of,
)
from antiphon_workers.text.rewriting import Rule, any_of, rewrite, table
from antiphon_workers.text.spoken import Spoken

MOST_SYMBOLS = 360
"""Enough for the longest segment of prose. The model could take 510, in far longer steps."""

_PAD = "$"


def _respelt(spellings: dict[str, str]) -> tuple[Rule, ...]:
    return table((any_of(spellings), lambda found: spellings[found[0]]))


# The model has one symbol for each diphthong and affricate.
_JOINED = {"aɪ": "I", "aʊ": "W", "eɪ": "A", "ɔɪ": "Y", "dʒ": "ʤ", "tʃ": "ʧ"}
_VOWELS = "AIOQWYaeiouæɐɑɒɔəɚɛɜɪʊʌᵻˈˌ"
_ENGLISH = (
    *_respelt(_JOINED | {"r": "ɹ", "x": "k", "c\u0327": "k", "ɬ": "l", "\u0303": ""}),
    *table(
        (r"ʔˌ?n\u0329", "tn"),
        (r"(\w)\u0329", r"ᵊ\1"),
        (rf"(?<=[^\W{_VOWELS}ː])əl(?![{_VOWELS}])", "ᵊl"),
        (r"ʲ(?=[oə])", "j"),
        (r"ɚɹ?", "əɹ"),
        (r"(?!\bɐn?\b)ɐ", "ə"),  # only the article keeps it
    ),
    *_respelt({"ʲ": "", "ɹɹ": "ɹ", "ɾ": "T", "ʔ": "t", "oʊ": "O", "o": "ɔ"}),
)
_AMERICAN = _ENGLISH + _respelt({"ɜːɹ": "ɜɹ", "ɜː": "ɜɹ", "ɪə": "iə", "e": "A", "ː": ""})
_BRITISH = _ENGLISH + _respelt({"eə": "ɛː", "iə": "ɪə", "əʊ": "Q", "e": "A"})
_ELSEWHERE = _respelt(
    _JOINED | {"dz": "ʣ", "ts": "ʦ", "oʊ": "O", "əʊ": "Q", "c\u0327": "ç", "-": ""}
)
# espeak's voice for each language, and the rules for what it writes.
_READERS = {
    "en-US": ("en-us", _AMERICAN),
    "en-GB": ("en", _BRITISH),
    "es": ("es", _ELSEWHERE),
    "fr": ("fr", _ELSEWHERE),
    "hi": ("hi", _ELSEWHERE),
    "it": ("it", _ELSEWHERE + _respelt({"ss": "S"})),
    "pt-BR": ("pt-br", _ELSEWHERE),
}


def respelt(phonemes: str, language: str) -> str:
    """espeak-ng's phonemes for a word, in the model's symbols."""
    return rewrite(phonemes, _READERS[language][1])


class Phonemizer:
    def __init__(self, context: EngineContext, languages: Iterable[str]) -> None:
        tokenizer = context.folder / "tokenizer.json"
        try:
            self._tokens: dict[str, int] = json.loads(tokenizer.read_bytes())["model"]["vocab"]
            self._pad = self._tokens.pop(_PAD)
        except (ValueError, LookupError, TypeError):
            raise SetupError(f"{tokenizer.name} is not Kokoro's; use the released file") from None
        self._espeaks = {language: Espeak(_READERS[language][0]) for language in languages}
        self._dictionaries: dict[str, Dictionary] = {}
        self._absence = ""
        try:
            for language in filter(None, (each.accent for each in self._espeaks.values())):
                self._dictionaries[language] = Dictionary(
                    context.part("dictionary").folder, language
                )
        except MissingPartError as error:
            self._absence = f"some words sound less natural, because {error}"

    def phrases(self, spoken: Spoken, language: str, trace: Trace) -> Iterator[Phrase]:
        espeak = self._espeaks[language]
        if espeak.accent and self._absence:
            trace.notice(self._absence)
        # espeak-ng's phonemes are about a tenth longer than the symbols that they become.
        for passage in passages(spoken, espeak, MOST_SYMBOLS * 11 // 10):
            words = [replace(word, phonemes=respelt(word.phonemes, language)) for word in passage]
            if dictionary := self._dictionaries.get(language):
                words = looked_up(words, dictionary, partial(respelt, language=language))
            symbols: list[Symbol] = []
            for word in words:
                text = word.phonemes + word.gap.replace("-", "")
                for symbol in symbols_of(text.replace(SENTENCE_END, " "), word.origin):
                    if symbol.text != " " or (symbols and symbols[-1].text != " "):
                        symbols.append(symbol)
            if symbols and symbols[-1].text == " ":
                symbols.pop()
            yield from phrases_of(symbols, self._tokens, MOST_SYMBOLS, trace)

    def tokens(self, phrase: Phrase) -> list[int]:
        return [self._pad, *(self._tokens[symbol.text] for symbol in phrase.symbols), self._pad]
