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

    def record(self, *, served_s: float, finished_work: bool) -> None:
        """Count a worker's end. One that ran for a while, or delivered something, was stable."""
        self.failures = 1 if served_s >= _STABLE_S or finished_work else self.failures + 1

    @property
    def delay_s(self) -> float:
        if self.failures <= 1:
            return 0.0
        return min(_FIRST_DELAY_S * 2.0 ** min(self.failures - 2, 16), _LONGEST_DELAY_S)

    @property
    def crash_looping(self) -> bool:
        return self.failures >= CRASH_LOOP_FAILURES
