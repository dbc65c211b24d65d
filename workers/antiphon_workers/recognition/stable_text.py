"""Which part of a changing hypothesis can be promised. Pure."""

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
        if hypothesis.startswith(self.settled):
            return hypothesis
        return self.settled + "".join(split_words(hypothesis)[len(split_words(self.settled)) :])

    def update(self, hypothesis: str) -> str:
        """Take a hypothesis of more audio than the last, and return it conformed."""
        text = self.conform(hypothesis)
        words = split_words(text)
        agreed = ""
        for word, previous in zip(words[:-HELD_BACK_WORDS], self._previous, strict=False):
            if word != previous:
                break
            agreed += word
        self.settled = max(self.settled, agreed, key=len)
        self._previous = words
        return text
