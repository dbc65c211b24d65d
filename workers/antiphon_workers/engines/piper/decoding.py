"""Decodes a sentence's prior to audio, window by window."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from antiphon_workers.engines.piper.voice import Part, Prior, Signal
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.trace import Trace

# 0.46 s at 22 kHz: time for several other streams' steps before the second window is due.
_FIRST_WINDOW_FRAMES = 40
# Beyond this, context is a small share of the work, and longer windows only make longer steps.
_LONGEST_WINDOW_FRAMES = 128
# About 80 ms on one AVX2 core. It keeps the windows of high-quality voices short.
_MOST_PRODUCTS_A_RUN = 3_500_000_000

_NOTHING = np.empty((0, 0), np.float32)


def at_speed(prior: Prior, speed: float) -> Prior:
    """Scale a sentence's length exactly.

    The graph's own length scale is applied before each phoneme is rounded up to whole frames, so it
    changes the speed by much less than it is asked to.
    """
    ends = np.ceil(np.cumsum(prior.frames) / speed).astype(np.int64)
    return Prior(prior.mean, prior.log_spread, np.diff(ends, prepend=0))


def window_ends(total_frames: int, parts: Sequence[Part]) -> Iterator[int]:
    """Windows double in length, since each buys the time in which to decode the next."""
    affordable = _MOST_PRODUCTS_A_RUN // max(part.layout.products for part in parts)
    longest = max(1, min(_LONGEST_WINDOW_FRAMES, affordable))
    end, length = 0, min(_FIRST_WINDOW_FRAMES, longest)
    while end < total_frames:
        # A scrap at the end would cost more in context than it is worth, so it joins this window.
        end = end + length if end + length * 1.25 < total_frames else total_frames
        length = min(2 * length, longest)
        yield end


class Decoder:
    """One sentence on its way through the parts."""

    def __init__(
        self,
        prior: Prior,
        parts: Sequence[Part],
        speaker: int,
        noise: np.random.Generator,
        noise_scale: float,
        trace: Trace,
    ) -> None:
        self._phoneme_of_frame = np.repeat(np.arange(len(prior.frames)), prior.frames)
        self._mean = prior.mean
        self._spread = np.exp(prior.log_spread) * np.float32(noise_scale)
        self._noise = noise
        self._trace = trace
        self._streams = [_Stream(part, speaker, trace) for part in parts]
        self._contexts = [part.layout.context_frames for part in parts]
        self._ends = deque(window_ends(len(self._phoneme_of_frame), parts))
        self._next_part = 0
        self._signal: Signal = _NOTHING  # the next part's input
        self._drawn_frames = 0
        self.decoded_frames = 0

    @property
    def finished(self) -> bool:
        return not self._ends

    def advance(self) -> Samples | None:
        """Run the next part, and return a window's samples if that part was the last."""
        index = self._next_part
        if index == 0:
            self._signal = self._sample(self._needed_by(0))
        self._signal = self._streams[index].advance(self._signal, self._needed_by(index + 1))
        self._next_part = (index + 1) % len(self._streams)
        if self._next_part:
            return None
        self._trace.count("windows")
        self._trace.count("frames", self._ends[0] - self.decoded_frames)
        self.decoded_frames = self._ends.popleft()
        samples: Samples = self._signal[0]
        return samples

    def _needed_by(self, part: int) -> int:
        """A part's input must pass the window's end by its own context and that of later parts."""
        return min(self._ends[0] + sum(self._contexts[part:]), len(self._phoneme_of_frame))

    def _sample(self, until: int) -> Signal:
        phonemes = self._phoneme_of_frame[self._drawn_frames : until]
        self._drawn_frames = until
        # Drawn a frame at a time, so a frame's noise is the same wherever the windows fall.
        draws = self._noise.standard_normal((len(phonemes), len(self._mean)), np.float32).T
        return self._mean[:, phonemes] + draws * self._spread[:, phonemes]


class _Stream:
    """One part's progress through a sentence, and the input that it still needs."""

    def __init__(self, part: Part, speaker: int, trace: Trace) -> None:
        self._part, self._speaker, self._trace = part, speaker, trace
        self._held: Signal | None = None
        self._held_from = 0  # frames, as is the next
        self._done = 0

    def advance(self, more: Signal, until: int) -> Signal:
        """Take more input, and return the output from where it last stopped to frame `until`."""
        layout = self._part.layout
        if self._held is None:
            self._held = more
        elif more.size:
            self._held = np.concatenate([self._held, more], axis=1)
        if until == self._done:  # the early parts reach the sentence's end before the audio does
            return _NOTHING
        start, stop = self._done - self._held_from, until - self._held_from
        window = self._held[:, : (stop + layout.context_frames) * layout.steps_in]
        with self._trace.timer(self._part.role):
            decoded = self._part.run(window, self._speaker)
        spent = max(stop - layout.context_frames, 0)
        self._held = self._held[:, spent * layout.steps_in :].copy()
        self._held_from += spent
        self._done = until
        return decoded[:, start * layout.steps_out : stop * layout.steps_out]
