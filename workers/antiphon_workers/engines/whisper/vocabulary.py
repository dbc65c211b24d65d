"""Whisper's tokens: its prompts, and text to and from them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from antiphon_workers.runtime.engine import RequestError
from antiphon_workers.text.words import is_unspaced

MAX_HOTWORD_TOKENS = 128
"""The decoder holds 448 tokens, and 28 s of speech can need most of the rest."""

_ENGLISH_ONLY_SIZE = 51_864


class Vocabulary:
    def __init__(self, path: Path, size: int, suppressed: Sequence[int]) -> None:
        self._tokenizer = Tokenizer.from_file(str(path))
        self._tokenizer.encode_special_tokens = True  # A caller's "<|endoftext|>" stays text.
        self.end = self._special("endoftext")
        self.start = self._special("startoftranscript")
        self._previous = self._special("startofprev")
        self._transcribe = self._special("transcribe")
        self._no_timestamps = self._special("notimestamps")
        self.no_speech = self._no_timestamps - 1  # Its name differs between releases.
        self.multilingual = size > _ENGLISH_ONLY_SIZE
        # Whisper's "jw" is Javanese, which ISO 639 calls "jv".
        self.languages = {
            str(self._tokenizer.id_to_token(token))[2:-2].replace("jw", "jv"): token
            for token in range(self.start + 1, self._special("translate"))
            if self.multilingual or token == self.start + 1
        }
        self.penalties = np.zeros(self.end + 1, np.float32)
        """Added to the logits of the text tokens and the end, it rules out symbols such as ♪."""
        self.penalties[[token for token in suppressed if 0 <= token < self.end]] = -np.inf

    def context(self, hotwords: Sequence[str]) -> list[int]:
        """Hotwords, presented as what was said before."""
        if not (text := ", ".join(filter(None, map(str.strip, hotwords)))):
            return []
        tokens = self.encode(f"{text}.")
        if len(tokens) > MAX_HOTWORD_TOKENS:
            raise RequestError(
                f"hotwords take {len(tokens)} tokens and this model has room for "
                f"{MAX_HOTWORD_TOKENS}; send fewer or shorter ones"
            )
        return [self._previous, *tokens]

    def prompt(self, language: str) -> list[int]:
        if self.multilingual:
            return [self.start, self.languages[language], self._transcribe, self._no_timestamps]
        return [self.start, self._no_timestamps]

    def encode(self, text: str) -> list[int]:
        spaced = text if not text or is_unspaced(text[0]) else f" {text}"
        return list(self._tokenizer.encode(spaced, add_special_tokens=False).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        """Part of a character comes out as U+FFFD."""
        return str(self._tokenizer.decode(list(tokens)))

    def text(self, tokens: Sequence[int]) -> str:
        return self.decode(tokens).replace("\ufffd", "").strip()

    def spell(self, text: str, like: Sequence[int]) -> list[int]:
        """Tokens for `text`: the model's own choice, if `like` starts with them."""
        for count in range(len(like) + 1):
            if (spelt := self.decode(like[:count]).lstrip()) == text:
                return list(like[:count])
            if len(spelt) > len(text):
                break
        return self.encode(text)

    def _special(self, name: str) -> int:
        if (token := self._tokenizer.token_to_id(f"<|{name}|>")) is None:
            raise ValueError(f"tokenizer.json lacks Whisper's token <|{name}|>")
        return int(token)
