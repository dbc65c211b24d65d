"""Which part of a changing hypothesis can be promised. Pure."""

from antiphon_workers.recognition.hearing.aligner import starting_with
from antiphon_workers.recognition.hearing.digits import dictated
from antiphon_workers.runtime.recognition import Hypothesis
from antiphon_workers.text.words import split_words

HELD_BACK_WORDS = 4
"""A model revises the last words that it heard once it hears what follows them, and its first
guesses at a sentence are its worst."""


class StableText:
    """Settles the words that two hypotheses in a row agree on."""

    def __init__(self, settled: str = "") -> None:
        self.settled = settled
        self._previous: list[str] = []

    def conform(self, hypothesis: str) -> str:
        """The hypothesis, made to start with the settled text if the engine strayed from it."""
        return starting_with(self.settled, Hypothesis(hypothesis, "")).text

    def update(self, hypothesis: str) -> str:
        """Take a hypothesis of more audio than the last, and return it conformed."""
        text = self.conform(hypothesis)
        words = split_words(text)
        agreed = ""
        for word, previous in zip(words[:-HELD_BACK_WORDS], self._previous, strict=False):
            if word != previous:
                break
            agreed += word
        if number := next(dictated(text), None):  # The final may have to count its digits again.
            agreed = agreed[: text.rfind(" ", 0, number.start) + 1].rstrip()
        self.settled = max(self.settled, agreed, key=len)
        self._previous = words
        return text
