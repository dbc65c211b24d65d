"""The model's chat format: the tokens around the audio, and how to read its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from antiphon_workers.models.qwen3.tokenizer import load_tokenizer
from antiphon_workers.models.qwen3_asr.checkpoint import Checkpoint
from antiphon_workers.runtime.engine import SetupError

NO_LANGUAGE = "None"
"""The language that the model names for audio without speech."""

_TAG = "<asr_text>"
_HEADER = re.compile(rf"(?:language ?\w*\s*)?{_TAG}")
_OPENING = re.compile(rf"\s*language ?(\w*).*?(?:{_TAG}|$)", re.DOTALL)
"""A header in its proper place may hold further lines, or have been cut short."""


@dataclass(frozen=True)
class Answer:
    language_name: str
    text: str


class Vocabulary:
    def __init__(self, folder: Path, checkpoint: Checkpoint) -> None:
        self._tokenizer = load_tokenizer(folder)
        ids = checkpoint.special_ids
        try:
            self._turn_start, self._turn_end = ids["<|im_start|>"], ids["<|im_end|>"]
            self._audio_start, self._audio_end = ids["<|audio_start|>"], ids["<|audio_end|>"]
            self.audio_placeholder = ids["<|audio_pad|>"]
            self.end_ids = (self._turn_end, ids["<|endoftext|>"])
            self._tag = ids[_TAG]
        except KeyError as error:
            raise SetupError(
                f"tokenizer_config.json lacks the token {error}; use the checkpoint's own"
            ) from None

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(tokens)))

    def before_audio(self, context: str) -> list[int]:
        system = [self._turn_start, *self.encode(f"system\n{context}")]
        return [*system, *self._next_turn("user"), self._audio_start]

    def after_audio(self) -> list[int]:
        return [self._audio_end, *self._next_turn("assistant")]

    def header(self, language_name: str) -> list[int]:
        """How an answer starts."""
        return [*self.encode(f"language {language_name}"), self._tag]

    def read(self, tokens: Sequence[int], language_name: str = "") -> Answer:
        """Read what the model wrote, after a header for `language_name` if one is given."""
        runs: list[list[int]] = [[]]
        for token in tokens:
            if token == self._tag:
                runs.append([])
            else:
                runs[-1].append(token)
        # A token may end within a character, whose bytes then decode as U+FFFD.
        text = _TAG.join(map(self.decode, runs)).replace("\ufffd", "")
        if not language_name and (opening := _OPENING.match(text)):
            language_name, text = opening[1].capitalize(), text[opening.end() :]
        return Answer(language_name, _HEADER.sub("", text))

    def _next_turn(self, role: str) -> list[int]:
        return [self._turn_end, *self.encode("\n"), self._turn_start, *self.encode(f"{role}\n")]
