"""Decoded blocks to the rate and channels that a model takes, on one clock."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.formats import Samples
from antiphon_server.media.mixing import Mixer
from antiphon_server.media.readers.source import Block, Notify
from antiphon_server.media.resampling import Resampler

MAX_SEPARATE_CHANNELS = 8  # 7.1 sound; each channel costs as much as a call of its own
# Each change builds a new filter. One more is allowed for every second of audio.
_FREE_RATE_CHANGES = 16


class Converter:
    """Collects blocks, whose rate may change where files were joined, and converts them at once."""

    def __init__(
        self,
        rate_hz: int,
        *,
        separate_channels: bool,
        skip: Callable[[float, float], None],
        notify: Notify,
    ) -> None:
        """`skip` is told of time that is left out, as `Clock.skip` is."""
        self._skip = skip
        self._notify = notify
        self._mixer: Mixer | None = None
        self._rate_changes = 0
        self._rate_hz = rate_hz
        self._separate_channels = separate_channels
        self._channels = 0  # of the output; set by the first block
        self._from_hz = rate_hz
        self._resampler = Resampler(rate_hz, rate_hz)
        self._waiting: list[Samples] = []
        self._converted: list[Samples] = []
        self._earlier_seconds = Fraction(0)  # input before the last change of rate
        self._frames_in = 0  # since then
        self._frames_out = 0
        self.held_seconds = 0.0  # added since the last `take`

    def add(self, block: Block) -> None:
        samples = block.samples
        if not self._separate_channels and samples.shape[1] > 1:
            layout = block.rate_hz, samples.shape[1]
            if not self._mixer or self._mixer.layout != layout:
                self._mixer = Mixer(*layout, self._notify)
            samples = self._mixer.mix(samples)
        if (block.rate_hz, samples.shape[1]) != (self._from_hz, self._channels):
            self._start(block.rate_hz, samples.shape[1])
        if block.skipped_s:
            self._skip(1000 * float(self._seconds_in()), 1000 * block.skipped_s)
        self._waiting.append(samples)
        self._frames_in += len(samples)
        self.held_seconds += len(samples) / block.rate_hz

    def take(self) -> Samples:
        """(frames, channels), less the few milliseconds that the resampler holds."""
        self._resample()
        parts, self._converted = self._converted, []
        self.held_seconds = 0.0
        return _joined(parts) if parts else np.empty((0, self._channels), np.float32)

    def drain(self) -> None:
        """Makes the next `take` reach the end of the input."""
        self._resample()
        tail = self._resampler.drain()
        # Each drain rounds to a whole sample. Settling up against the total stops any drift.
        owed = round(self._seconds_in() * self._rate_hz) - self._frames_out
        if owed > 0:
            tail = tail if len(tail) else np.zeros((1, self._channels), np.float32)
            self._keep(tail[np.arange(owed).clip(max=len(tail) - 1)])

    def _seconds_in(self) -> Fraction:
        return self._earlier_seconds + Fraction(self._frames_in, self._from_hz)

    def _start(self, from_hz: int, channels: int) -> None:
        if channels > MAX_SEPARATE_CHANNELS:
            raise CallError(
                Reason.LIMIT_EXCEEDED,
                f"the audio has {channels} channels, and separate_channels takes at most "
                f"{MAX_SEPARATE_CHANNELS}; send fewer, or turn it off to mix them",
            )
        if self._channels not in (0, channels):
            raise CallError(
                Reason.INVALID_AUDIO,
                f"the audio changes from {self._channels} to {channels} channels; "
                "send each part in a call of its own, or turn separate_channels off",
            )
        if self._rate_changes > _FREE_RATE_CHANGES + self._seconds_in():
            raise CallError(
                Reason.LIMIT_EXCEEDED,
                f"the audio's sample rate changes {self._rate_changes} times in "
                f"{float(self._seconds_in()):.1f} s; resample its parts to one rate",
            )
        self._rate_changes += 1
        self.drain()
        self._earlier_seconds = self._seconds_in()
        self._frames_in = 0
        self._from_hz, self._channels = from_hz, channels
        self._resampler = Resampler(from_hz, self._rate_hz, channels)

    def _resample(self) -> None:
        if self._waiting:
            self._keep(self._resampler.process(_joined(self._waiting)))
            self._waiting = []

    def _keep(self, samples: Samples) -> None:
        self._converted.append(samples)
        self._frames_out += len(samples)


def _joined(parts: list[Samples]) -> Samples:
    return np.ascontiguousarray(parts[0] if len(parts) == 1 else np.concatenate(parts))
