"""A segment whose work is written as a generator, and the steps that an engine takes of it."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from antiphon_workers.runtime.synthesis import Speech

# A step that has made no audio yet starts no further work after this long. Where steps end has no
# effect on the audio.
_STEP_S = 0.03


@dataclass(frozen=True)
class Segment:
    """A segment's remaining work. Each item of `work` does a little of it."""

    work: Iterator[Speech | None]

    def advance(self) -> Speech:
        stop_at = time.monotonic() + _STEP_S
        while (speech := next(self.work)) is None:
            if time.monotonic() >= stop_at:
                return Speech()
        return speech
