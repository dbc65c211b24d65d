"""Turns a text into the phoneme ids of a voice, a bounded phrase at a time."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate

from piper import PhonemeType, PiperConfig
from piper.const import BOS, PAD
from piper.phoneme_ids import phonemes_to_ids
from piper.tashkeel import TashkeelDiacritizer

from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.phonemes.espeak import Espeak
from antiphon_workers.text.phonemes.passages import Reader, passages
from antiphon_workers.text.phonemes.phrases import Phrase, phrases_of, symbols_of
from antiphon_workers.text.spoken import LETTERS_PASSED_OVER, Spoken, read_aloud, warm_up

# About 13 s of speech. The front's attention is quadratic in it, and has to fit in one step.
MOST_PHONEMES = 240
# piper-tts leaves out the mark for "no vowel" when its model is surer of it than this.
_SUKUN_THRESHOLD = 0.8


class Phonemizer:
    def __init__(self, name: str, config: PiperConfig, language: str) -> None:
        self._ids, self._language = config.phoneme_id_map, language
        self._by_letter = config.phoneme_type == PhonemeType.TEXT
        self._reader = _reader(name, config)
        warm_up(language, by_letter=self._by_letter)
        # Some voices have one id for a diphthong.
        clusters = sorted(map("".join, config.vowel_clusters or ()), key=len, reverse=True)
        self._symbol = re.compile("|".join([*map(re.escape, clusters), "."]), re.DOTALL)

    def read(self, text: str, trace: Trace) -> Spoken:
        spoken = read_aloud(text, self._language, by_letter=self._by_letter, trace=trace)
        letters = self._reader.passage(spoken.text) if self._by_letter else ""
        if any(letter.isalpha() and letter not in self._ids for letter in letters):
            trace.notice(LETTERS_PASSED_OVER)
            return replace(spoken, letters_passed_over=True)
        return spoken

    def phrases(self, spoken: Spoken, trace: Trace, *, origins: bool = True) -> Iterator[Phrase]:
        """Without `origins`, the symbols are the same, but may be put down to the wrong words."""
        for passage in passages(spoken, self._reader, MOST_PHONEMES, by_word=origins):
            symbols = (
                symbol
                for word in passage
                for symbol in symbols_of(
                    self._symbol.findall(word.phonemes + word.gap), word.origin
                )
            )
            yield from phrases_of(symbols, self._ids, MOST_PHONEMES, trace)

    def ids(self, phrase: Phrase) -> list[int]:
        ids: list[int] = phonemes_to_ids([symbol.text for symbol in phrase.symbols], self._ids)
        return ids

    def bounds(self, phrase: Phrase) -> list[int]:
        """Where each phoneme starts among the ids, and then where the last one ends."""
        # Padding stands between any two phonemes' ids. The voices give it the sound of the later.
        lengths = (len(self._ids[PAD]) + len(self._ids[each.text]) for each in phrase.symbols)
        return list(accumulate(lengths, initial=len(self._ids[BOS])))


def _reader(name: str, config: PiperConfig) -> Reader:
    if config.phoneme_type == PhonemeType.TEXT:
        return _Letters(config)
    # The other kinds need packages of their own, or download models that nothing verifies.
    if config.phoneme_type != PhonemeType.ESPEAK:
        raise SetupError(
            f"the voice {name} uses {config.phoneme_type.value} phonemes; "
            "choose one whose phoneme_type is espeak or text"
        )
    try:
        return _Arabic() if config.espeak_voice == "ar" else Espeak(config.espeak_voice)
    except RuntimeError:
        raise SetupError(
            f"the voice {name} needs espeak's voice {config.espeak_voice!r}, which piper-tts "
            "lacks; correct espeak.voice in its configuration"
        ) from None


class _Arabic(Espeak):
    """Restores the vowels that writing leaves out, as was done for the voices' training."""

    def __init__(self) -> None:
        super().__init__("ar")
        self._vowelled = TashkeelDiacritizer()

    def passage(self, text: str) -> str:
        return super().passage(self._vowelled(text, taskeen_threshold=_SUKUN_THRESHOLD))


class _Letters:
    """For a voice whose phonemes are the text's own letters."""

    accent = ""

    def __init__(self, config: PiperConfig) -> None:
        self._known = config.phoneme_id_map

    def passage(self, text: str) -> str:
        # Most such voices were trained on small letters only.
        letters = unicodedata.normalize("NFD", text)
        return "".join(each if each in self._known else each.lower() for each in letters)

    def alone(self, words: Iterable[str]) -> Iterator[str]:
        return map(self.passage, words)
