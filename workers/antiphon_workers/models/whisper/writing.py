"""A hypothesis's tokens as the decoder writes them, and when it must stop."""

import math
from collections.abc import Sequence

import regex

from antiphon_workers.models.whisper.vocabulary import Vocabulary
from antiphon_workers.text.repetition import runaway_start

BASE_TOKENS = 24
TOKENS_PER_SECOND = 30
"""English takes about 4, but scripts that Whisper spells byte by byte take several times that."""

SURE_ENDING_PROBABILITY = 0.65
"""For the last two spoken tokens and their marks together. Whisper closes nearly anything with a
full stop, but where speech breaks off it is guessing."""

_MARKS = regex.compile(r"[\p{P}\s]*")


class Writing:
    """`tokens` starts as `settled` and grows, within `room` and the budget for `seconds`."""

    def __init__(
        self, vocabulary: Vocabulary, settled: Sequence[int], seconds: float, room: int
    ) -> None:
        self._vocabulary = vocabulary
        self._settled = len(settled)
        self._seconds = seconds
        self.max_tokens = min(BASE_TOKENS + int(TOKENS_PER_SECOND * seconds), room)
        self.tokens = list(settled)
        self.log_probabilities: list[float] = []
        """Of each token that was chosen, the end included."""
        self.done = len(settled) >= self.max_tokens
        self.cut_short = self.done

    def take(self, token: int, log_probability: float) -> None:
        self.log_probabilities.append(log_probability)
        if token == self._vocabulary.end:
            self.done = True
            return
        self.tokens.append(token)
        full = len(self.tokens) >= self.max_tokens
        decode, seconds = self._vocabulary.decode, self._seconds
        if (kept := runaway_start(self.tokens, decode, seconds, out_of_room=full)) is not None:
            del self.tokens[max(kept, self._settled) :]
        self.done = self.cut_short = kept is not None or full

    @property
    def ending_in_doubt(self) -> bool:
        written = zip(self.tokens[self._settled :], self.log_probabilities, strict=False)
        total, spoken = 0.0, 0
        for token, log_probability in reversed(list(written)):
            total += log_probability
            spoken += not _MARKS.fullmatch(self._vocabulary.decode([token]))
            if spoken == 2:
                break
        return self.cut_short or math.exp(total) < SURE_ENDING_PROBABILITY
