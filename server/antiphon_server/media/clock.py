"""Turns a position in the decoded audio into a time on the container's clock.

The two differ after a long gap in a recording, of which only a few seconds become silence.
"""

from bisect import bisect_right

from antiphon_server.errors import CallError, Reason

_MOST_SKIPS = 20_000  # each is kept until the call ends


class Clock:
    def __init__(self) -> None:
        self._skips = [(0.0, 0.0)]  # a position, and all that was left out up to it, in ms

    def skip(self, position_ms: float, length_ms: float) -> None:
        """Notes that time was left out at a position, which is later than any before it."""
        if len(self._skips) > _MOST_SKIPS:
            raise CallError(
                Reason.LIMIT_EXCEEDED,
                f"the audio's timestamps have over {_MOST_SKIPS} long gaps; send it in parts",
            )
        self._skips.append((position_ms, self._skips[-1][1] + length_ms))

    def time_ms(self, position_ms: float) -> float:
        after = bisect_right(self._skips, position_ms, lo=1, key=lambda skip: skip[0])
        return position_ms + self._skips[after - 1][1]
