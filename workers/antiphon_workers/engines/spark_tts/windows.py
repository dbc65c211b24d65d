"""Which tokens the codec decodes for each chunk of a segment, and how the chunks are joined.

Windows are bounded and depend on position alone, so the cost of a second of audio doesn't grow with
the segment, and the audio doesn't depend on how fast the tokens came.
"""

import math
from dataclasses import dataclass

import numpy as np

from antiphon_workers.runtime.engine import Samples

SAMPLE_RATE_HZ = 16_000
SAMPLES_PER_TOKEN = 320
CROSSFADE_SAMPLES = SAMPLE_RATE_HZ * 50 // 1000

CONTEXT_TOKENS = 67
"""BiCodec's receptive field to either side. With this much, a window equals a whole decode."""

SCHEDULE = ((16, 16), (18, 24), (26, 32), (40, 44), (60, 64), (64, CONTEXT_TOKENS))
"""Each chunk's new tokens, and the later tokens that it waits for; the last entry repeats. With
fewer than 16 to look ahead, the first crossfade strays more than -40 dB from a whole decode. Both
numbers grow as fast as they can without a gap in playback when tokens come at twice real time."""

_OVERLAP_TOKENS = math.ceil(CROSSFADE_SAMPLES / SAMPLES_PER_TOKEN)
# The two sides are nearly the same signal, so their gains sum to one; their powers don't.
_FADE_IN = np.sin(np.linspace(0, np.pi / 2, CROSSFADE_SAMPLES, dtype=np.float32)) ** 2


@dataclass(frozen=True)
class Window:
    tokens: slice
    """What the codec reads of the segment's semantic tokens."""
    keep: range
    """The positions within that whose audio is wanted."""
    last: bool

    @property
    def shape(self) -> tuple[int, range]:
        """Windows of one shape can be decoded as a batch."""
        return self.tokens.stop - self.tokens.start, self.keep


class Chunker:
    """Walks through one segment: `window` says what to decode next, and `join` takes its audio."""

    def __init__(self) -> None:
        self._chunks = 0
        self._position = 0
        self._tail: Samples | None = None

    def window(self, available: int, ended: bool) -> Window | None:
        """The next window, if the tokens so far allow one. `ended` means that no more will come."""
        size, lookahead = SCHEDULE[min(self._chunks, len(SCHEDULE) - 1)]
        wanted = self._position + size + lookahead
        if available == self._position or (available < wanted and not ended):
            return None
        # The last chunk takes in its lookahead, which saves a window for a few tokens.
        last = available < wanted
        stop = available if last else self._position + size
        start = max(0, self._position - _OVERLAP_TOKENS)
        first = max(0, start - CONTEXT_TOKENS)
        return Window(
            slice(first, min(available, wanted)), range(start - first, stop - first), last
        )

    def join(self, window: Window, audio: Samples) -> Samples:
        """The next chunk, from the audio of `window.keep`. Its end is held back for the next."""
        self._chunks += 1
        self._position = window.tokens.start + window.keep.stop
        if self._tail is not None:
            audio = audio[_OVERLAP_TOKENS * SAMPLES_PER_TOKEN - CROSSFADE_SAMPLES :].copy()
            audio[:CROSSFADE_SAMPLES] *= _FADE_IN
            audio[:CROSSFADE_SAMPLES] += self._tail * (1 - _FADE_IN)
        if window.last:
            return audio
        self._tail = audio[-CROSSFADE_SAMPLES:].copy()
        return audio[:-CROSSFADE_SAMPLES]
