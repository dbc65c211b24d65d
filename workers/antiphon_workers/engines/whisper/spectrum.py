"""The spectrogram that Whisper was trained on."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from antiphon_workers.engines.whisper.checkpoint import Floats
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ

_FRAME = 400
_HOP = 160
_HANN = np.hanning(_FRAME + 1)[:-1].astype(np.float32)

POSITION_SAMPLES = 2 * _HOP
"""The audio that one position of the encoder stands for: 20 ms."""


def power_spectrum(audio: Samples, positions: int) -> Floats:
    """Of shape (2 * positions, bins), with silence after the audio."""
    padded = np.pad(audio, (0, positions * POSITION_SAMPLES - len(audio)))
    frames = sliding_window_view(np.pad(padded, _FRAME // 2, "reflect"), _FRAME)[:-1:_HOP]
    spectrum = np.fft.rfft(frames * _HANN)
    return np.asarray(spectrum.real**2 + spectrum.imag**2, np.float32)


def mel_filters(bands: int) -> Floats:
    """Triangles of equal area on Slaney's mel scale, of shape (bins, bands)."""
    # The scale is linear up to 15 mel at 1 kHz, then takes 27 mel for each factor of 6.4.
    top = 15 + 27 * np.log(SAMPLE_RATE_HZ / 2 / 1000) / np.log(6.4)
    mels = np.linspace(0, top, bands + 2)
    hz = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    low, centre, high = hz[:-2], hz[1:-1], hz[2:]
    bins = np.fft.rfftfreq(_FRAME, 1 / SAMPLE_RATE_HZ)[:, None]
    triangles = np.minimum((bins - low) / (centre - low), (high - bins) / (high - centre))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low), np.float32)
