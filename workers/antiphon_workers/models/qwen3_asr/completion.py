"""One greedy continuation of a prompt, and when it must stop. Either engine can run one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from antiphon_workers.models import Floats
from antiphon_workers.text.repetition import loop_start


@dataclass(kw_only=True, eq=False)
class Completion:
    before: Sequence[int]
    windows: Sequence[Floats]
    after: Sequence[int]
    """The prompt is `before`, one position for each output of the encoder, then `after`."""
    end_ids: Collection[int]
    max_tokens: int
    settled: Sequence[int] = ()
    """The text that `after` ends with. A loop may have started there."""
    draft: Sequence[int] = ()
    """A guess at the tokens. It may save time, and never changes the result."""

    tokens: list[int] = field(default_factory=list)
    done: bool = False
    cut_short: bool = False

    def accept(self, token: int) -> None:
        if token in self.end_ids:
            self.done = True
            return
        self.tokens.append(token)
        if (repeats_from := loop_start([*self.settled, *self.tokens])) is not None:
            del self.tokens[max(repeats_from - len(self.settled), 0) :]
        self.done = self.cut_short = repeats_from is not None or len(self.tokens) == self.max_tokens
