"""What a Qwen3-ASR checkpoint says about itself."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from antiphon_workers.runtime.engine import SetupError

_LANGUAGE_CODES = {
    "Arabic": "ar",
    "Cantonese": "yue",
    "Chinese": "zh",
    "Czech": "cs",
    "Danish": "da",
    "Dutch": "nl",
    "English": "en",
    "Filipino": "fil",
    "Finnish": "fi",
    "French": "fr",
    "German": "de",
    "Greek": "el",
    "Hindi": "hi",
    "Hungarian": "hu",
    "Indonesian": "id",
    "Italian": "it",
    "Japanese": "ja",
    "Korean": "ko",
    "Macedonian": "mk",
    "Malay": "ms",
    "Persian": "fa",
    "Polish": "pl",
    "Portuguese": "pt",
    "Romanian": "ro",
    "Russian": "ru",
    "Spanish": "es",
    "Swedish": "sv",
    "Thai": "th",
    "Turkish": "tr",
    "Vietnamese": "vi",
}


@dataclass(frozen=True)
class Checkpoint:
    audio: dict[str, Any]
    """The encoder's configuration."""
    text: dict[str, Any]
    """The decoder's."""
    languages: dict[str, str]
    """The model's name for each ISO 639 code."""
    special_ids: dict[str, int]

    @classmethod
    def read(cls, folder: Path) -> "Checkpoint":
        try:
            config = json.loads((folder / "config.json").read_bytes())
            tokenizer = json.loads((folder / "tokenizer_config.json").read_bytes())
            return cls(
                audio=config["thinker_config"]["audio_config"],
                text=config["thinker_config"]["text_config"],
                languages={
                    code: name
                    for name, code in _LANGUAGE_CODES.items()
                    if name in config["support_languages"]
                },
                special_ids={
                    token["content"]: int(number)
                    for number, token in tokenizer["added_tokens_decoder"].items()
                },
            )
        except (KeyError, TypeError, ValueError) as error:
            raise SetupError(
                f"config.json or tokenizer_config.json is not Qwen3-ASR's ({error!r}); set "
                "`source` to a checkpoint in the makers' format, not to an `-hf` one"
            ) from None
