"""Turns plain text into the phoneme ids of a voice, a bounded phrase at a time."""

import unicodedata
from dataclasses import dataclass
from itertools import accumulate

from piper import PhonemeType, PiperConfig, PiperVoice
from piper.const import BOS, PAD

from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text import espeak

# About 13 s of speech. The front's attention is quadratic in it, and has to fit in one step.
_MOST_PHONEMES = 240

# A voice leaves about 0.1 s at each end of a phrase. These bring that to a reader's usual pauses.
_PAUSES_S = {".": 0.2, "?": 0.2, "!": 0.2, ";": 0.1, ":": 0.1, ",": 0.05}


@dataclass(frozen=True)
class Phrase:
    """What the front takes at once: a sentence, or a piece of a very long one."""

    phonemes: list[str]
    ids: list[int]
    bounds: list[int]
    """Where each phoneme starts among the ids, and then where the last one ends."""
    pause_s: float
    """The silence that follows it."""


class Phonemizer:
    def __init__(self, name: str, config: PiperConfig) -> None:
        # The other kinds need packages of their own, or download models that nothing verifies.
        if config.phoneme_type not in (PhonemeType.ESPEAK, PhonemeType.TEXT):
            raise SetupError(
                f"the voice {name} uses {config.phoneme_type.value} phonemes; "
                "choose one whose phoneme_type is espeak or text"
            )
        self.by_letter: bool = config.phoneme_type == PhonemeType.TEXT
        """Whether the voice's phonemes are the text's own letters."""
        self._piper = PiperVoice(session=None, config=config)
        try:
            self._piper.phonemize("a")
        except RuntimeError:
            raise SetupError(
                f"the voice {name} needs espeak's voice {config.espeak_voice!r}, which piper-tts "
                "lacks; correct espeak.voice in its configuration"
            ) from None

    def phrases(self, text: str, trace: Trace) -> list[Phrase]:
        """`text` must hold no square brackets: Piper would read `[[ ]]` as phonemes."""
        # espeak keeps a character that it read ahead, such as the last of "..", and would say it at
        # the start of the next caller's text. This uses it up.
        self._piper.phonemize("a")
        phrases = []
        for sentence in self._sentences(text):
            # Piper would log each phoneme that it drops, and logs must not hold the user's words.
            known = [
                phoneme for phoneme in sentence if phoneme in self._piper.config.phoneme_id_map
            ]
            trace.count("phonemes", len(known))
            trace.count("unknown_phonemes", len(sentence) - len(known))
            if self.by_letter and any(map(str.isalpha, set(sentence) - set(known))):
                trace.notice(espeak.LETTERS_PASSED_OVER)
            for piece in espeak.pieces(known, _MOST_PHONEMES):
                if any(character.isalpha() for character in "".join(piece)):
                    phrases.append(self._phrase(piece))
        return phrases

    def phonemes(self, word: str) -> list[str]:
        return [phoneme for sentence in self._sentences(word) for phoneme in sentence]

    def _sentences(self, text: str) -> list[list[str]]:
        if self.by_letter:
            text = "".join(map(self._in_known_case, text))
        else:
            text = espeak.with_hints(text)
        sentences: list[list[str]] = self._piper.phonemize(text)
        return sentences

    def _phrase(self, phonemes: list[str]) -> Phrase:
        # Padding stands between any two phonemes' ids. The voices give it the sound of the later.
        ids = self._piper.config.phoneme_id_map
        lengths = (len(ids[PAD]) + len(ids[phoneme]) for phoneme in phonemes)
        bounds = list(accumulate(lengths, initial=len(ids[BOS])))
        pause_s = _PAUSES_S.get("".join(phonemes).rstrip()[-1], 0.0)
        return Phrase(phonemes, self._piper.phonemes_to_ids(phonemes), bounds, pause_s)

    def _in_known_case(self, letter: str) -> str:
        """Most voices that read by letter were trained on small letters only."""
        known = unicodedata.normalize("NFD", letter)[0] in self._piper.config.phoneme_id_map
        return letter if known else letter.lower()
