"""What a Qwen3-TTS checkpoint offers, and how a request maps onto it.

Both Qwen3-TTS engines read requests through this module, so that they agree on them. It imports no
inference library.
"""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from antiphon_workers.runtime.engine import SetupError
from antiphon_workers.runtime.synthesis import Reference, Sampling, SegmentRequest
from antiphon_workers.text.reading import readable

MAX_SEGMENT_CHARACTERS = 200
"""Up to 50 s of Chinese, which says the most with a character, at four characters a second."""

SHORTEST_REFERENCE_S = 0.5
"""The speaker encoder's padding fails on a few frames, and a voice can't be told from so little."""

# A text token is a word, a digit or a few syllables: 4 frames at an ordinary pace. Three times
# that, and 4 s for a slow start, leaves room for any real delivery.
_BUDGET_FRAMES = 50
_BUDGET_FRAMES_PER_TOKEN = 12

_LANGUAGE_CODES = {
    "chinese": "zh",
    "english": "en",
    "french": "fr",
    "german": "de",
    "italian": "it",
    "japanese": "ja",
    "korean": "ko",
    "portuguese": "pt",
    "russian": "ru",
    "spanish": "es",
}


@dataclass(frozen=True)
class Draw:
    """How one sampler picks a code. Temperature 0 is greedy, and a `top_k` of 0 keeps all."""

    temperature: float
    top_k: int
    top_p: float
    repetition_penalty: float = 1.0


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.config = _read(folder / "config.json")
        if self.config.get("tokenizer_type") != "qwen3_tts_tokenizer_12hz":
            raise SetupError(
                "config.json is not that of a Qwen3-TTS 12Hz model; set `source` to one of those"
            )
        self.talker: dict[str, Any] = self.config["talker_config"]
        self.codec = _read(folder / "speech_tokenizer/config.json")
        self._generation = _read(folder / "generation_config.json")

        self.kind: str = self.config["tts_model_type"]
        """`custom_voice` has named speakers, `voice_design` a description, `base` a recording."""
        self.voices = tuple(self.talker.get("spk_id") or ())
        self.languages = {
            _LANGUAGE_CODES[name]: name
            for name in self.talker["codec_language_id"]
            if name in _LANGUAGE_CODES
        }
        """The model's name for each ISO 639 code. A dialect comes with its speaker."""
        self.follows_instructions = self.kind != "base" and self.config["tts_model_size"] != "0b6"
        self.sample_rate_hz: int = self.codec["output_sample_rate"]
        self.frame_samples: int = self.codec["decode_upsample_rate"]

    def draws(self, sampling: Sampling) -> tuple[Draw, Draw]:
        """The talker's and the code predictor's: the request's settings over the checkpoint's."""

        def setting(name: str, prefix: str, fallback: float) -> Any:
            asked = getattr(sampling, name)
            return self._generation.get(prefix + name, fallback) if asked is None else asked

        def draw(prefix: str, switch: str) -> Draw:
            sampled = self._generation.get(switch, True) or sampling.temperature is not None
            # The fallbacks are those of the makers' package.
            temperature = setting("temperature", prefix, 0.9) if sampled else 0.0
            return Draw(temperature, setting("top_k", prefix, 50), setting("top_p", prefix, 1.0))

        penalty = setting("repetition_penalty", "", 1.05)
        talker = replace(draw("", "do_sample"), repetition_penalty=penalty)
        return talker, draw("subtalker_", "subtalker_dosample")


def warm_up_reference(checkpoint: Checkpoint) -> Reference | None:
    """A second of hum, if the checkpoint needs something to clone."""
    hum = (np.sin(np.arange(checkpoint.sample_rate_hz) / 20) / 4).astype(np.float32)
    return Reference(hum, "", "", digest="warm-up") if checkpoint.kind == "base" else None


def frame_budget(request: SegmentRequest, text_tokens: int) -> int:
    """The frames after which a segment is cut, since now and then the model never ends one."""
    budget = _BUDGET_FRAMES + _BUDGET_FRAMES_PER_TOKEN * text_tokens
    return min(budget, request.sampling.max_steps or budget)


def cut_short(frames: int) -> str:
    """The detail of a segment that used up its frames."""
    return f"stopped at the limit of {frames} frames, before the model ended the speech"


def spoken(text: str, language: str) -> str:
    """A segment or a transcript as the model is given it, or "" if there is nothing to say."""
    return plain(readable(text, language))


def plain(text: str) -> str:
    """Text that is safe inside the makers' prompt, or "" if there is nothing in it to say.

    Their code slices the prompt by position, which a leading newline would shift, and would read
    `<|im_end|>` as the control token. Every such token has the form `<...>`, with no space.
    """
    if not any(character.isalnum() for character in text):
        return ""
    return re.sub(r"<(?=[^\s<>]+>)", "< ", text.strip())


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except ValueError as error:
        raise SetupError(f"{path} is not valid JSON ({error}); fetch it again") from None
