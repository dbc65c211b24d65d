"""Turns plain text into Kokoro's symbols: espeak-ng's phonemes, respelt in the makers' way."""

import json
from pathlib import Path

from piper.phonemize_espeak import EspeakPhonemizer

from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text import espeak
from antiphon_workers.text.rewriting import Rule, any_of, rewrite, table

MOST_SYMBOLS = 510
"""The model has 512 positions, and a pad takes each end."""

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


class Phonemizer:
    def __init__(self, tokenizer: Path) -> None:
        try:
            self._tokens: dict[str, int] = json.loads(tokenizer.read_bytes())["model"]["vocab"]
            self._pad = self._tokens.pop(_PAD)
        except (ValueError, LookupError, TypeError):
            raise SetupError(f"{tokenizer.name} is not Kokoro's; use the released file") from None
        self._espeak = EspeakPhonemizer()

    def phrases(self, text: str, language: str, trace: Trace) -> list[str]:
        """A speakable text's symbols, in pieces that the model can take."""
        # espeak keeps a character that it read ahead, and would say it in the next caller's text.
        self.symbols("a", language)
        symbols = self.symbols(text, language)
        known = [symbol for symbol in symbols if symbol in self._tokens]
        trace.count("phonemes", len(known))
        trace.count("unknown_phonemes", len(symbols) - len(known))
        pieces = ("".join(piece) for piece in espeak.pieces(known, MOST_SYMBOLS))
        return [piece for piece in pieces if any(map(str.isalpha, piece))]

    def symbols(self, text: str, language: str) -> str:
        voice, rules = _READERS[language]
        sentences = self._espeak.phonemize(voice, espeak.with_hints(text))
        return " ".join(rewrite(" ".join(map("".join, sentences)), rules).split())

    def tokens(self, phrase: str) -> list[int]:
        return [self._pad, *(self._tokens[symbol] for symbol in phrase), self._pad]
