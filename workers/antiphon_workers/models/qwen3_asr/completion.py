"""One greedy continuation of a prompt, and when it must stop. Either engine can run one."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from antiphon_workers.models import Floats
from antiphon_workers.text.repetition import runaway_start


@dataclass(kw_only=True, eq=False)
class Completion:
    before: Sequence[int]
    windows: Sequence[Floats]
    after: Sequence[int]
    """The prompt is `before`, one position for each output of the encoder, then `after`."""
    end_ids: Collection[int]
    max_tokens: int
    decode: Callable[[list[int]], str]
    seconds: float
    """How long the audio is."""
    settled: Sequence[int] = ()
    """The text that `after` ends with. A loop may have started there."""
    draft: Sequence[int] = ()
    """A guess at the tokens. It may save time, and never changes the result."""

    tokens: list[int] = field(default_factory=list)
    done: bool = False
    cut_short: bool = False
    ran_away: bool = False

    def accept(self, token: int) -> None:
        if token in self.end_ids:
            self.done = True
            return
        self.tokens.append(token)
        full = len(self.tokens) == self.max_tokens
        kept = runaway_start(
            [*self.settled, *self.tokens], self.decode, self.seconds, out_of_room=full
        )
        if kept is not None:
            del self.tokens[max(kept - len(self.settled), 0) :]
        self.ran_away = kept is not None
        self.done = self.cut_short = self.ran_away or full
