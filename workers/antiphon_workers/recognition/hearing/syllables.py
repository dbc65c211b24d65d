"""Counting syllables in the sound itself, where a model loses count. Pure."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ

_FRAME, _HOP = 512, 160

_BAND_EDGES = np.round(np.geomspace(300, 3400, 15) * _FRAME / SAMPLE_RATE_HZ).astype(int)
"""What a telephone line carries."""

_VOWEL_BANDS = 12
"""Up to 2.4 kHz, above which an "s" would count as a syllable."""

_DIP_DB = 3
_RANGE_DB = 22
"""A syllable stands this far above the dips beside it, and no further below the loudest."""

_REACH = 10
"""The frames on each side of a vowel's peak that make up its shape."""


@dataclass(frozen=True, eq=False)
class Syllable:
    seconds: float
    shape: NDArray[np.float64]
    """Its spectrum over time, of unit length. The product of two says how alike they sound."""


def syllables(audio: Samples) -> list[Syllable]:
    frames = sliding_window_view(np.pad(audio, _FRAME // 2), _FRAME)[::_HOP] * np.hanning(_FRAME)
    power = np.abs(np.fft.rfft(frames)) ** 2
    bands = np.add.reduceat(power, _BAND_EDGES, axis=1)[:, :-1] + 1e-9
    level = 10 * np.log10(bands[:, :_VOWEL_BANDS].sum(axis=1))
    level = np.convolve(np.pad(level, 2, "edge"), np.ones(5) / 5, "valid")
    spectra = np.pad(10 * np.log10(bands), [(_REACH, _REACH), (0, 0)], "edge")
    found = []
    for peak in _peaks(level.tolist()):
        shape = spectra[peak : peak + 2 * _REACH + 1]
        shape = np.maximum(shape, shape.max() - 35).ravel()
        shape = shape - shape.mean()
        found.append(Syllable(peak * _HOP / SAMPLE_RATE_HZ, shape / (np.linalg.norm(shape) or 1)))
    return found


def _peaks(level: list[float]) -> list[int]:
    peaks, floor = [], max(level) - _RANGE_DB
    top: int | None = 0
    bottom = 0.0
    for frame, value in enumerate([*level, -np.inf]):
        if top is None:
            bottom = min(bottom, value)
            if value > bottom + _DIP_DB:
                top = frame
        elif value > level[top]:
            top = frame
        elif value < level[top] - _DIP_DB:
            if level[top] > floor:
                peaks.append(top)
            top, bottom = None, value
    return peaks
