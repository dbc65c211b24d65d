"""Turns frames of codes into audio, a few at a time, as if it had decoded them all at once."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.engines.qwen3_tts.talker import Codes
from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3.shape import DecoderShape
from antiphon_workers.runtime.engine import Samples


@dataclass
class VocoderState:
    pasts: list[Floats]
    frames: int = 0
    """How many have been decoded."""


class Vocoder:
    def __init__(self, path: Path, config: Mapping[str, Any], threads: int) -> None:
        self._session = open_session(path, threads)
        self._shape = DecoderShape.from_config(config)
        self._window: int = config["sliding_window"]
        self._pasts = {
            each.name: each.shape
            for each in self._session.get_inputs()
            if each.name.startswith("past_")
        }

    def start(self) -> VocoderState:
        return VocoderState([np.zeros(shape, np.float32) for shape in self._pasts.values()])

    def decode(self, state: VocoderState, codes: Codes) -> Samples:
        positions = range(state.frames, state.frames + len(codes))
        angles = np.tile(self._shape.rotary_angles(positions), 2)[:, None]
        inputs = {
            "codes": codes,
            "cos": np.cos(angles),
            "sin": np.sin(angles),
            "mask": self._mask(positions),
            **dict(zip(self._pasts, state.pasts, strict=True)),
        }
        *presents, audio = self._session.run(None, inputs)
        state.pasts, state.frames = presents, positions.stop
        return np.asarray(audio, np.float32)

    def _mask(self, positions: range) -> Floats:
        """(frames, keys). The keys start with a window of the past, which is blank at first."""
        queries = np.array(positions)[:, None]
        keys = np.arange(positions.start - self._window + 1, positions.stop)
        visible = (keys >= 0) & (keys <= queries) & (keys > queries - self._window)
        return np.where(visible, 0, -np.inf).astype(np.float32)
