"""Spectrograms and mel filters. The defaults are Whisper's, which Qwen3-ASR took over."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from antiphon_workers.models import Floats

FRAME_SAMPLES = 400
HOP_SAMPLES = 160

_HANN = np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)


def power_spectrum(audio: Floats) -> Floats:
    """Of shape (frames, bins), with a frame centred on the start of each whole hop."""
    padded = np.pad(audio, FRAME_SAMPLES // 2, "reflect")
    frames = sliding_window_view(padded, FRAME_SAMPLES)[::HOP_SAMPLES][:-1]
    spectrum = np.fft.rfft(frames * _HANN)
    return np.asarray(spectrum.real**2 + spectrum.imag**2, np.float32)


def mel_filters(
    bands: int,
    frame_samples: int = FRAME_SAMPLES,
    rate_hz: int = 16_000,
    low_hz: float = 0,
    high_hz: float | None = None,
) -> Floats:
    """Triangles of equal area on Slaney's mel scale, of shape (bins, bands)."""
    # The scale is linear up to 15 mel at 1 kHz, then takes 27 mel for each factor of 6.4.
    bottom, top = (
        hz * 15 / 1000 if hz < 1000 else 15 + 27 * np.log(hz / 1000) / np.log(6.4)
        for hz in (low_hz, high_hz or rate_hz / 2)
    )
    mels = np.linspace(bottom, top, bands + 2)
    corners = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    low, centre, high = corners[:-2], corners[1:-1], corners[2:]
    bins = np.fft.rfftfreq(frame_samples, 1 / rate_hz)[:, None]
    triangles = np.minimum((bins - low) / (centre - low), (high - bins) / (high - centre))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low), np.float32)
