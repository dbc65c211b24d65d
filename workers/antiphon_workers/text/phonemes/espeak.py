"""espeak-ng, which gives the phonemes of a text in IPA.

It comes in the GPL-licensed package `piper-tts`, so only the engines that need it import this.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache

from piper import espeakbridge
from piper.phonemize_espeak import EspeakPhonemizer

from antiphon_workers.text.phonemes.phrases import SENTENCE_END

_LANGUAGE_SWITCH = re.compile(r"\([^)]+\)")
_library = cache(EspeakPhonemizer)


class Espeak:
    """One of espeak-ng's voices. The library holds one voice at a time, for the whole process."""

    def __init__(self, voice: str) -> None:
        """Raises `RuntimeError` if there is no such voice."""
        _library()
        espeakbridge.set_voice(voice)
        self._voice = voice
        self.accent = ""
        """For an English voice, whether it is nearer to "en-US" or to "en-GB"."""
        if voice.lower().partition("-")[0] == "en":
            self.accent = "en-US" if voice.lower().startswith("en-us") else "en-GB"

    def passage(self, text: str) -> str:
        """The phonemes of running text, with its spaces and marks."""
        sentences = _library().phonemize(self._voice, text)
        _use_up_read_ahead()
        return SENTENCE_END.join(map("".join, sentences))

    def alone(self, words: Iterable[str]) -> Iterator[str]:
        """The phonemes of each word by itself. Nothing else may use espeak-ng in between."""
        espeakbridge.set_voice(self._voice)
        for word in words:
            clauses = " ".join(phonemes for phonemes, _, _ in espeakbridge.get_phonemes(word))
            if not word.isalpha():
                _use_up_read_ahead()
            yield unicodedata.normalize("NFD", _LANGUAGE_SWITCH.sub("", clauses))


def _use_up_read_ahead() -> None:
    """espeak-ng keeps a character such as the last of "..", and would say it in the next text."""
    espeakbridge.get_phonemes("a")
