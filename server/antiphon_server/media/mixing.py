"""Several channels to one, without letting them cancel.

A miswired cable or microphone inverts a channel, and the plain average is then silence. Such a
channel is turned back over. Each choice is made at a fixed position, from the audio before it, so
nothing is held back and the result doesn't depend on how the input is cut.
"""

import numpy as np

from antiphon_server.media.formats import Samples
from antiphon_server.media.readers.source import Notify

_WINDOW_S = 0.025
_DECAY = 0.95  # for each window, which makes a memory of half a second
# A channel opposes the rest below this correlation. Unrelated talkers stay near 0.
_OPPOSED = -0.5
# Hum or hiss that is out of phase in a pause is not worth a notice.
_AUDIBLE_POWER = 1e-6  # -60 dBFS
_WINDOWS_BEFORE_NOTICE = 20


class Mixer:
    def __init__(self, rate_hz: int, channels: int, notify: Notify) -> None:
        self.layout = rate_hz, channels
        self._notify = notify
        self._window = np.empty((round(_WINDOW_S * rate_hz), channels), np.float32)
        self._filled = 0
        self._products = np.zeros((channels, channels))  # of each pair of channels, decaying
        self._weights = np.full(channels, 1 / channels, np.float32)
        self._cancelling_windows = 0

    def mix(self, samples: Samples) -> Samples:
        """(frames, channels) to (frames, 1)."""
        mixed = np.empty((len(samples), 1), np.float32)
        at = 0
        while len(part := samples[at : at + len(self._window) - self._filled]):
            held = self._window[self._filled : self._filled + len(part)]
            held[:] = part
            mixed[at : at + len(part), 0] = (held * self._weights).sum(axis=1)
            at += len(part)
            self._filled += len(part)
            if self._filled == len(self._window):
                self._filled = 0
                self._choose_signs()
        return mixed

    def _choose_signs(self) -> None:
        latest = self._window.T @ self._window / len(self._window)
        self._products = _DECAY * self._products + latest
        weights = self._weights
        with_mix = weights * (self._products @ weights)
        own = weights**2 * self._products.diagonal()
        with_rest = with_mix - own
        if with_rest.min() < 0:
            rest = (with_mix.sum() - own - 2 * with_rest).clip(min=0)
            opposed = np.flatnonzero(with_rest < _OPPOSED * np.sqrt(own * rest) - 1e-15)
            if len(opposed):
                # Turning over the quietest disturbs the mix least.
                weights[min(opposed[::-1], key=lambda channel: own[channel])] *= -1
        if weights.min() < 0 < weights.max():
            heard, averaged = weights @ latest @ weights, latest.mean()
            self._cancelling_windows += bool(heard > max(_AUDIBLE_POWER, 4 * averaged))
            if self._cancelling_windows == _WINDOWS_BEFORE_NOTICE:
                self._notify(
                    "the audio's channels are out of phase and would cancel, so one was inverted "
                    "before they were mixed; separate_channels transcribes each on its own"
                )
