"""Whisper's tokens: its prompts, and text to and from them."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from antiphon_workers.models.whisper.languages import CODES, code_of
from antiphon_workers.runtime.engine import RequestError
from antiphon_workers.text.words import is_unspaced

log = logging.getLogger(__name__)

MAX_HOTWORD_TOKENS = 128
"""The decoder holds 448 tokens, and 28 s of speech can need most of the rest."""

_ENGLISH_ONLY_SIZE = 51_864


class Vocabulary:
    def __init__(self, folder: Path, size: int, settings: Mapping[str, Any]) -> None:
        self._tokenizer, self._specials = _read(folder, settings)
        self._tokenizer.encode_special_tokens = True  # A caller's "<|endoftext|>" stays text.
        self.end = self._special("endoftext")
        self.start = self._special("startoftranscript")
        self._previous = self._special("startofprev")
        self._transcribe = self._special("transcribe")
        self._no_timestamps = self._special("notimestamps")
        self.no_speech = self._no_timestamps - 1  # Its name differs between releases.
        self.multilingual = size > _ENGLISH_ONLY_SIZE
        self.languages = {
            code_of(name): token
            for name, token in sorted(self._specials.items(), key=lambda special: special[1])
            if re.fullmatch(r"<\|[a-z]{2,3}\|>" if self.multilingual else r"<\|en\|>", name)
        }
        self.own_language = code_of(str(settings.get("language") or ""))
        """What a fine-tune was trained to write, if it says. Its detection is seldom intact."""
        if self.own_language and self.own_language not in self.languages:
            log.warning("the model has no token for its language %r", settings["language"])
            self.own_language = ""
        suppressed = settings["suppress_tokens"] or ()
        symbols = [token for token in suppressed if 0 <= token < self.end]
        self.unwritten = [*symbols, *range(self.end + 1, self._no_timestamps + 1)]
        """What a text must not hold, timestamps aside: symbols such as ♪, and control tokens."""
        self.penalties = np.zeros(self.end + 1, np.float32)
        """Added to the logits of the text tokens and the end, it rules out those symbols."""
        self.penalties[symbols] = -np.inf

    def context(self, hotwords: Sequence[str]) -> list[int]:
        """Hotwords, presented as what was said before."""
        if not (text := ", ".join(filter(None, map(str.strip, hotwords)))):
            return []
        tokens = self.encode(text if text[-1] in ".?!。" else f"{text}.")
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
        if (token := self._specials.get(f"<|{name}|>")) is None:
            raise ValueError(f"the tokenizer lacks Whisper's token <|{name}|>")
        return token


def _read(folder: Path, settings: Mapping[str, Any]) -> tuple[Tokenizer, dict[str, int]]:
    """The tokenizer, and the numbers of the tokens that are not text."""
    try:
        if (whole := folder / "tokenizer.json").exists():
            tokenizer = Tokenizer.from_file(str(whole))
        else:
            pieces = (str(folder / name) for name in ("vocab.json", "merges.txt"))
            tokenizer = Tokenizer(models.BPE.from_file(*pieces))
            tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
            tokenizer.decoder = decoders.ByteLevel()
    except Exception as error:  # The library raises nothing narrower.
        raise ValueError(f"its tokenizer can't be read: {error}") from error
    tokens = tokenizer.get_vocab()
    specials = {name: token for name, token in tokens.items() if name.startswith("<|")}
    if (added := folder / "added_tokens.json").exists():
        specials |= json.loads(added.read_bytes())
    if "<|startoftranscript|>" not in specials:
        # They follow the text tokens in a fixed order. Cantonese came with 128 mel bands.
        codes = CODES if settings.get("num_mel_bins") == 128 else CODES[:-1]
        names = ["endoftext", "startoftranscript", *codes, "translate", "transcribe"]
        names += ["startoflm", "startofprev", "nospeech", "notimestamps"]
        end = tokens.get("<|endoftext|>", tokens.get("", len(tokens)))
        specials = {f"<|{name}|>": token for token, name in enumerate(names, end)}
    return tokenizer, specials
