"""Whisper's log-mel spectrogram, cut into the pieces that the audio encoder takes separately.

The encoder convolves each block of 1 s alone, and attends only within a window of several blocks.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from antiphon_workers.models import Floats
from antiphon_workers.models.spectrum import FRAME_SAMPLES, mel_filters, power_spectrum
from antiphon_workers.runtime.engine import Samples

_RANGE_DECADES = 8
"""Whatever is further below the utterance's loudest value is raised to that level."""

_POSITION_FRAMES = 8
"""Three convolutions with a stride of 2."""


class Spectrogram:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self._block_frames: int = 2 * config["n_window"]
        self._window_frames = config["n_window_infer"] // self._block_frames * self._block_frames
        self.block_positions = math.ceil(self._block_frames / _POSITION_FRAMES)
        filters = mel_filters(config["num_mel_bins"]).T
        bands, self._bins = np.nonzero(filters)
        self._weights = filters[bands, self._bins]
        self._band_starts = np.searchsorted(bands, range(len(filters)))

    def windows(self, audio: Samples) -> list[Floats]:
        """Each of shape (frames, bands).

        A finished window stays the same, bit for bit, as the audio grows, unless a louder frame
        raises the floor under it. So caches are keyed by these values, not by position.
        """
        power = power_spectrum(np.pad(audio, (0, max(FRAME_SAMPLES - len(audio), 0))))
        # Not a matrix product, whose rounding would depend on the number of frames.
        mel = np.add.reduceat(power[:, self._bins] * self._weights, self._band_starts, axis=1)
        level = np.log10(np.maximum(mel, 1e-10))
        features = (np.maximum(level, level.max() - _RANGE_DECADES) + 4) / 4
        return _cut(
            np.pad(features, [(0, self._padding(len(features))), (0, 0)]), self._window_frames
        )

    def blocks(self, window: Floats) -> list[Floats]:
        return _cut(window, self._block_frames)

    def _padding(self, frames: int) -> int:
        """The model fills its last block with zeros, unless that is its only one.

        These are the zeros that it can see. They add no position, and make the last block's result
        the same whether or not it is convolved together with others.
        """
        if frames < self._block_frames:
            return 0
        last = frames % self._block_frames
        return min(-last % _POSITION_FRAMES, self._block_frames - last)


def _cut(features: Floats, frames: int) -> list[Floats]:
    return [features[start : start + frames] for start in range(0, len(features), frames)]
