"""The language model's vocabulary, and its output read as speech, one token id at a time."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from tokenizers import Tokenizer

from antiphon_workers.runtime.engine import SetupError

GLOBAL_TOKENS = 32
"""A voice is this many global tokens."""

MAX_OTHER_TOKENS = 64
"""A handful of markers and labels surround the audio tokens. This many means it isn't speech."""

_END_TOKENS = ("<|end_semantic_token|>", "<|im_end|>", "<|endoftext|>")


class Vocabulary:
    def __init__(self, tokenizer_file: Path) -> None:
        description = json.loads(tokenizer_file.read_bytes())
        self._controls: dict[str, int] = {
            token["content"]: token["id"] for token in description["added_tokens"]
        }
        # A tokenizer that doesn't know the control tokens can't be made to emit one by any text.
        self._plain = Tokenizer.from_str(json.dumps(description | {"added_tokens": []}))
        self.global_codes = self._codes("global")
        self.semantic_codes = self._codes("semantic")
        self.end_ids = [self._controls[name] for name in _END_TOKENS if name in self._controls]

    def control(self, name: str) -> int:
        if name not in self._controls:
            raise SetupError(f"the model's tokenizer has no token {name}")
        return self._controls[name]

    def text(self, text: str) -> list[int]:
        ids: list[int] = self._plain.encode(text, add_special_tokens=False).ids
        return ids

    def _codes(self, kind: str) -> dict[int, int]:
        """BiCodec's code for each token id. The ids are not in the codes' order."""
        pattern = re.compile(rf"<\|bicodec_{kind}_(\d+)\|>")
        codes = {
            token_id: int(match[1])
            for name, token_id in self._controls.items()
            if (match := pattern.fullmatch(name))
        }
        if not codes:
            raise SetupError(
                f"the tokenizer in LLM/ has no <|bicodec_{kind}_N|> tokens, "
                "so this is not Spark-TTS or a fine-tune of it"
            )
        return codes


class MalformedSpeechError(Exception):
    """The model's output is not a voice followed by semantic tokens."""


class SpeechParser:
    """Collects one segment's codes: `GLOBAL_TOKENS` global ones, then semantic ones."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._others = 0
        self.voice: list[int] = []
        self.semantic: list[int] = []
        self.preamble: list[int] = []
        """The token ids up to the voice's last. After another prompt they give the same voice."""

    @property
    def has_voice(self) -> bool:
        return len(self.voice) == GLOBAL_TOKENS

    def feed(self, token_ids: Iterable[int]) -> None:
        for token_id in token_ids:
            if not self.has_voice:
                self.preamble.append(token_id)
            if (code := self._vocabulary.semantic_codes.get(token_id)) is not None:
                if not self.has_voice:
                    raise MalformedSpeechError(
                        f"the model began to speak after {len(self.voice)} global tokens, "
                        f"and a voice needs {GLOBAL_TOKENS}"
                    )
                self.semantic.append(code)
            elif (code := self._vocabulary.global_codes.get(token_id)) is not None:
                if self.has_voice:
                    raise MalformedSpeechError(
                        f"the model gave more than {GLOBAL_TOKENS} global tokens"
                    )
                self.voice.append(code)
            else:
                self._others += 1
                if self._others > MAX_OTHER_TOKENS:
                    self.require_speech()
                    raise MalformedSpeechError("the model left off speaking and wrote text")

    def require_speech(self) -> None:
        """Raise unless there is something to decode."""
        if not self.semantic:
            raise MalformedSpeechError(
                f"the model gave no audio tokens to speak ({len(self.voice)} global, 0 semantic, "
                f"{self._others} other); check that the checkpoint and the prompt belong together"
            )
