"""Voices and their blends. A voice is a table of styles, with one for each length of phrase."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from antiphon_workers.models import Floats
from antiphon_workers.runtime.engine import EngineContext, SetupError

_STYLES, _STYLE_SIZE = 510, 256
# By a name's first letter. The makers' Japanese and Chinese need readers other than espeak-ng.
_LANGUAGES = {"a": "en-US", "b": "en-GB", "e": "es", "f": "fr", "h": "hi", "i": "it", "p": "pt-BR"}


@dataclass(frozen=True)
class Voice:
    language: str
    styles: Floats

    def style(self, symbols: int) -> Floats:
        style: Floats = self.styles[min(symbols, _STYLES - 1)]
        return style


def blended(voices: Sequence[Voice], weights: Sequence[float]) -> Voice:
    """Their weighted mean, in the language of the first."""
    styles = np.average([voice.styles for voice in voices], 0, weights)
    return Voice(voices[0].language, styles.astype(np.float32))


def load_voices(context: EngineContext) -> dict[str, Voice]:
    """Those of `options.voices`, and then those of `options.blends`."""
    voices = {name: _read(name, context) for name in context.options["voices"]}
    if not voices:
        raise SetupError("options.voices is empty; list at least one voice")
    blends = context.options["blends"]
    return voices | {name: _blend(name, parts, voices) for name, parts in blends.items()}


def _read(name: str, context: EngineContext) -> Voice:
    if name[:1] not in _LANGUAGES:
        letters = ", ".join(f"{letter} for {language}" for letter, language in _LANGUAGES.items())
        raise SetupError(
            f"the voice {name} is of a language that this engine can't read. The first letter of a "
            f"voice's name gives its language: {letters}"
        )
    content = (context.folder / "voices" / f"{name}.bin").read_bytes()
    if len(content) != _STYLES * _STYLE_SIZE * 4:
        raise SetupError(
            f"voices/{name}.bin has {len(content)} bytes; a voice is {_STYLES} rows of "
            f"{_STYLE_SIZE} float32 numbers, with no header"
        )
    styles = np.frombuffer(content, "<f4").reshape(_STYLES, -1)
    if not np.isfinite(styles).all():
        raise SetupError(f"voices/{name}.bin holds NaN or infinity; use the released file")
    return Voice(_LANGUAGES[name[0]], styles)


def _blend(name: str, parts: Any, voices: dict[str, Voice]) -> Voice:
    key = f"options.blends.{name}"
    if name.casefold() in map(str.casefold, voices):
        raise SetupError(f"{key} has the name of a voice; give it another")
    if not (isinstance(parts, dict) and parts and all(map(_is_weight, parts.values()))):
        raise SetupError(
            f"{key} must give each of its voices a weight above 0, as in "
            "{ af_heart = 2, af_bella = 1 }"
        )
    if missing := [part for part in parts if part not in voices]:
        raise SetupError(f"{key} uses {missing[0]}; add that to options.voices")
    return blended([voices[part] for part in parts], list(parts.values()))


def _is_weight(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < math.inf
