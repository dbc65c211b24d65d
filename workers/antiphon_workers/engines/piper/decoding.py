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

_NOTHING: Signal = np.empty((0, 0), np.float32)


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
    """One sentence on its way through the parts.

    The graph's own length scale is no use for speed: each phoneme is rounded up to whole frames
    afterwards, so it does less than it is asked to, and it slurs fast speech. Slow speech repeats
    the prior's frames here, and fast speech is resampled between the flow and the vocoder.
    """

    def __init__(
        self,
        prior: Prior,
        parts: Sequence[Part],
        *,
        speaker: int,
        speed: float,
        noise: np.random.Generator,
        noise_scale: float,
        trace: Trace,
    ) -> None:
        ends = np.ceil(np.cumsum(prior.frames) / min(speed, 1)).astype(np.int64)
        self._phoneme_of_frame = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
        self._mean = prior.mean
        self._spread = np.exp(prior.log_spread) * np.float32(noise_scale)
        self._noise = noise
        self._trace = trace

        frames = len(self._phoneme_of_frame)
        flow = [part for part in parts if part.layout.role == "flow"]
        self._streams: list[_PartStream | _Hastening] = [
            _PartStream(part, frames, speaker, trace) for part in flow
        ]
        if speed > 1:
            self._streams.append(hastening := _Hastening(frames, speed))
            frames = hastening.frames_out
        self._streams += [_PartStream(part, frames, speaker, trace) for part in parts[len(flow) :]]

        frame_samples = parts[-1].layout.steps_out
        self.samples = frames * frame_samples
        self.id_starts = (np.append(0, ends) * frame_samples / max(speed, 1)).astype(np.int64)
        """The sample at which each of the prior's phoneme ids starts."""
        self._ends = deque(window_ends(frames, parts))
        self._next_stream = 0
        self._signal = _NOTHING  # its input
        self._drawn_frames = 0
        self.decoded_frames = 0

    @property
    def finished(self) -> bool:
        return not self._ends

    def advance(self) -> Samples | None:
        """Run the next part, and return a window's samples if that part was the last."""
        index = self._next_stream
        if index == 0:
            self._signal = self._sample(self._needed_by(0))
        self._signal = self._streams[index].advance(self._signal, self._needed_by(index + 1))
        self._next_stream = (index + 1) % len(self._streams)
        if self._next_stream:
            return None
        self._trace.count("windows")
        self._trace.count("frames", self._ends[0] - self.decoded_frames)
        self.decoded_frames = self._ends.popleft()
        samples: Samples = self._signal[0]
        return samples

    def _needed_by(self, index: int) -> int:
        """The frame that a stream's input must reach for the current window to come out."""
        until = self._ends[0]
        for stream in reversed(self._streams[index:]):
            until = stream.needs(until)
        return until

    def _sample(self, until: int) -> Signal:
        phonemes = self._phoneme_of_frame[self._drawn_frames : until]
        self._drawn_frames = until
        # Drawn a frame at a time, so a frame's noise is the same wherever the windows fall.
        draws = self._noise.standard_normal((len(phonemes), len(self._mean)), np.float32).T
        return self._mean[:, phonemes] + draws * self._spread[:, phonemes]


class _PartStream:
    """One part's progress through a sentence, and the input that it still needs."""

    def __init__(self, part: Part, frames: int, speaker: int, trace: Trace) -> None:
        self._part, self._frames, self._speaker, self._trace = part, frames, speaker, trace
        self._held = _NOTHING
        self._held_from = 0  # frames, as is the next
        self._done = 0

    def needs(self, until: int) -> int:
        """The frame that its input must reach for its output to reach `until`."""
        return min(until + self._part.layout.context_frames, self._frames)

    def advance(self, more: Signal, until: int) -> Signal:
        """Take more input, and return the output from where it last stopped to frame `until`."""
        layout = self._part.layout
        self._held = _joined(self._held, more)
        if until == self._done:  # the early parts reach the sentence's end before the audio does
            return _NOTHING
        start, stop = self._done - self._held_from, until - self._held_from
        window = self._held[:, : (stop + layout.context_frames) * layout.steps_in]
        with self._trace.timer(layout.role):
            decoded = self._part.run(window, self._speaker)
        spent = max(stop - layout.context_frames, 0)
        self._held = self._held[:, spent * layout.steps_in :].copy()
        self._held_from += spent
        self._done = until
        return decoded[:, start * layout.steps_out : stop * layout.steps_out]


class _Hastening:
    """Reads the flow's output faster, interpolating between its frames. Pitch is unchanged."""

    def __init__(self, frames: int, speed: float) -> None:
        self.frames_out = int((frames - 1) / speed) + 1
        self._frames, self._speed = frames, speed
        self._held = _NOTHING
        self._done = 0

    def needs(self, until: int) -> int:
        return min(int((until - 1) * self._speed) + 2, self._frames)

    def advance(self, more: Signal, until: int) -> Signal:
        self._held = _joined(self._held, more)
        positions = np.arange(self._done, until) * self._speed
        self._done = until
        before = positions.astype(np.int64)
        after = np.minimum(before + 1, self._frames - 1)
        share = (positions - before).astype(np.float32)
        return self._held[:, before] * (1 - share) + self._held[:, after] * share


def _joined(first: Signal, second: Signal) -> Signal:
    if first.size and second.size:
        return np.concatenate([first, second], axis=1)
    return first if first.size else second
