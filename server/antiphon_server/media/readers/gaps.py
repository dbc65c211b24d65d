"""Keeps decoded audio at the times that its container gives it, through a late start and gaps."""

from collections.abc import Iterator

import numpy as np

from antiphon_server.media.readers.source import Block, Notify

# A live recorder's timestamps jitter, and a codec's delay shifts them, by less than this.
_LEAST_GAP_S = 0.2
# Enough silence to end an utterance. The rest of a gap is only counted, and so costs nothing.
_MOST_SILENCE_S = 3.0
# Past these, the timestamps are taken to have started afresh, as where recordings were joined.
_MOST_GAP_S = 3600.0
_MOST_OVERLAP_S = 1.0


class GapFiller:
    """No audio is ever dropped, so the times of what it gives never go back."""

    def __init__(self, origin_s: float, notify: Notify) -> None:
        self._origin_s = origin_s  # the timestamp that is time 0
        self._former_origin_s = origin_s
        self._notify = notify
        self._given_s = 0.0

    def place(self, block: Block, timestamp_s: float | None) -> Iterator[Block]:
        """The block, after any silence that it takes to put it at its time."""
        if timestamp_s is not None and (gap_s := self._gap_before(timestamp_s)) >= _LEAST_GAP_S:
            # Time is left out in the middle, which is as far as can be from the words on each side.
            half = round(min(gap_s, _MOST_SILENCE_S) / 2 * block.rate_hz)
            silence = np.broadcast_to(np.float32(0), (half, block.samples.shape[1]))
            yield Block(silence, block.rate_hz)
            yield Block(silence, block.rate_hz, skipped_s=max(0, gap_s - _MOST_SILENCE_S))
            self._given_s += gap_s
        self._given_s += len(block.samples) / block.rate_hz
        yield block

    def _gap_before(self, timestamp_s: float) -> float:
        origin_s = timestamp_s - self._given_s  # what it would be if there were no gap
        if abs(origin_s - self._former_origin_s) < _LEAST_GAP_S:
            self._origin_s = self._former_origin_s  # the fresh start was only a stray timestamp
        gap_s = origin_s - self._origin_s
        if -_MOST_OVERLAP_S <= gap_s <= _MOST_GAP_S:
            return gap_s
        if gap_s > 0:
            self._notify(
                "the audio's timestamps jump ahead by over an hour; that was taken for a new start "
                "of their clock, so times go on from the audio before the jump"
            )
        self._former_origin_s, self._origin_s = self._origin_s, origin_s
        return 0.0
