"""Whether a window of audio has a pitch, as a vowel does. Pure."""

import numpy as np

from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ

_PERIODS = np.arange(SAMPLE_RATE_HZ // 500, SAMPLE_RATE_HZ // 63)
"""In samples: from a child's voice down to a deep one."""

VOWEL_LIKENESS = 0.8
"""A vowel is at least this like itself one period later, unless noise is nearly as loud."""


def has_pitch(window: Samples, likeness: float = VOWEL_LIKENESS) -> bool:
    centred = window.astype(np.float64) - window.mean()
    products = np.correlate(centred, centred, "full")[len(window) - 1 + _PERIODS]
    energy = np.cumsum(centred**2)
    early, late = energy[-1 - _PERIODS], energy[-1] - energy[_PERIODS - 1]
    return bool((products > likeness * np.sqrt(early * late)).any())
