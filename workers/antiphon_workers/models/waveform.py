"""Level and edges. Each sample is treated alone, so windows join as if the sentence were whole."""

import numpy as np

from antiphon_workers.runtime.engine import Samples

# Samples above this bend towards full scale rather than clip.
_KNEE = 0.8
# Long enough to remove the step to or from silence, and too short to soften a consonant.
_FADE_S = 0.005


def amplified(audio: Samples, gain_db: float) -> Samples:
    """Apply a fixed gain. Scaling each sentence to its peak would make the level jump."""
    audio = audio * np.float32(10 ** (gain_db / 20))
    loud = np.abs(audio) > _KNEE
    excess = (np.abs(audio[loud]) - _KNEE) / (1 - _KNEE)
    audio[loud] = np.copysign(_KNEE + (1 - _KNEE) * np.tanh(excess), audio[loud])
    return audio


def opened(audio: Samples, rate_hz: int) -> Samples:
    """Fade in a phrase's first window."""
    ramp = np.minimum(np.arange(len(audio)) / (_FADE_S * rate_hz), 1)
    return audio * ramp.astype(np.float32)


def closed(audio: Samples, rate_hz: int, pause_samples: int) -> Samples:
    """Fade out a phrase's last window, and add the pause."""
    return np.pad(opened(audio[::-1], rate_hz)[::-1], (0, pause_samples))
