"""One request's output, on its way from vLLM's thread to the step loop's."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto


class Ending(Enum):
    STOP = auto()
    LENGTH = auto()
    ERROR = auto()


@dataclass(frozen=True)
class Delta:
    token_ids: Sequence[int] = ()
    ending: Ending | None = None
    detail: str = ""
    """The cause of ERROR."""
    cached_tokens: int = 0
    """How much of the prompt vLLM found in its prefix cache."""
    log_probabilities: Sequence[float] = ()
    """Of each token, if `logprobs` was asked for."""
    prompt_log_probabilities: Sequence[Mapping[int, float]] = ()
    """In the first delta, for `prompt_logprobs`: the likeliest tokens at each of its positions."""
    arrived_at: float = field(default_factory=time.monotonic)


class Generation:
    """Holds what hasn't been taken yet, which the request's `max_tokens` bounds."""

    abort: Callable[[], object]
    """Stops the request inside vLLM. It does nothing once the request has ended."""

    def __init__(self, arrival: threading.Condition) -> None:
        self._arrival = arrival
        self._deltas: deque[Delta] = deque()
        self.submitted_at = time.monotonic()

    @property
    def has_output(self) -> bool:
        return bool(self._deltas)

    def put(self, delta: Delta) -> None:
        with self._arrival:
            self._deltas.append(delta)
            self._arrival.notify()

    def take(self) -> list[Delta]:
        return [self._deltas.popleft() for _ in range(len(self._deltas))]
