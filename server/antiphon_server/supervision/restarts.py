"""When to restart a worker, and when to call it a crash loop. Pure."""

from dataclasses import dataclass

CRASH_LOOP_FAILURES = 5

_STABLE_S = 10.0
_FIRST_DELAY_S = 0.1
_LONGEST_DELAY_S = 30.0


@dataclass
class Backoff:
    failures: int = 0
    """In a row, with no stable run between them."""

    def record(self, *, served_s: float, blamed_a_request: bool) -> None:
        """Count a worker's end.

        A death in a caller's step counts against that call, so that no caller can put a model
        that warms up well into a crash loop.
        """
        self.failures = 1 if served_s >= _STABLE_S or blamed_a_request else self.failures + 1

    @property
    def delay_s(self) -> float:
        if self.failures <= 1:
            return 0.0
        return min(_FIRST_DELAY_S * 2.0 ** min(self.failures - 2, 16), _LONGEST_DELAY_S)

    @property
    def crash_looping(self) -> bool:
        return self.failures >= CRASH_LOOP_FAILURES
