"""Sample rate conversion for streams.

This uses FFmpeg's polyphase resampler, which holds back only half of its filter. soxr works on
whole FFT blocks, and so would hold back over 100 ms of a telephone call.
"""

import math

import av
import numpy as np

from antiphon_server.media.formats import Samples

# The filter's length in samples at the lower rate. With this window and cutoff it is flat to 85%
# of that rate's Nyquist frequency (3400 Hz on a telephone line) and 80 dB down just above it.
_TAPS = 64
_FILTER = {"filter_size": str(_TAPS), "kaiser_beta": "8", "cutoff": "0.93"}
_PHASE_BITS = 10  # FFmpeg's default


class Resampler:
    """Takes (frames,) or (frames, channels). The output doesn't depend on how the input is cut."""

    def __init__(self, from_hz: int, to_hz: int, channels: int = 1) -> None:
        self._from_hz = from_hz
        self._to_hz = to_hz
        self._channels = channels
        self._frame_shape: tuple[int, ...] = () if channels == 1 else (channels,)
        self._last_frame: Samples | None
        self.reset()

    def process(self, samples: Samples) -> Samples:
        self._frame_shape = samples.shape[1:]
        if self._from_hz == self._to_hz or not len(samples):
            return samples
        self._frames_in += len(samples)
        self._last_frame = samples[-1:].copy()
        output = self._convert(samples)
        self._frames_out += len(output)
        return output

    def drain(self) -> Samples:
        """The tail, which makes the output as long in time as the input. Then it starts afresh."""
        if self._last_frame is None:
            return np.empty((0, *self._frame_shape), np.float32)
        owed = round(self._frames_in * self._to_hz / self._from_hz) - self._frames_out
        # FFmpeg's own flush loses an input that is shorter than the filter. Holding the last
        # value pushes any tail out, without the ringing that a step to silence would cause.
        filter_frames = 2 * _TAPS * math.ceil(self._from_hz / self._to_hz)
        tail = self._convert(self._last_frame.repeat(filter_frames, axis=0))[:owed]
        self.reset()
        return tail

    def reset(self) -> None:
        """Drops what is held."""
        # Building the filter costs its length times its phases. A steep reduction makes it long,
        # but also smooth, so that fewer phases are as exact.
        halvings = max(0, int(math.log2(self._from_hz / self._to_hz)))
        options = _FILTER | {"phase_shift": str(_PHASE_BITS - halvings)}
        self._filter = av.AudioResampler(rate=self._to_hz, options=options, threads=1)
        self._frames_in = 0
        self._frames_out = 0
        self._last_frame = None

    def _convert(self, samples: Samples) -> Samples:
        interleaved = np.ascontiguousarray(samples, np.float32).reshape(1, -1)
        # A capital C: this many channels, with no speaker positions.
        frame = av.AudioFrame.from_ndarray(interleaved, format="flt", layout=f"{self._channels}C")
        frame.sample_rate = self._from_hz
        parts = [part.to_ndarray() for part in self._filter.resample(frame)]
        output = np.concatenate([interleaved[:, :0], *parts], axis=1, dtype=np.float32)
        return output.reshape(-1, *self._frame_shape)
