"""Telling a decoder that goes round in circles from a person who repeats themselves."""

from collections.abc import Callable

from antiphon_workers.text.words import split_words

LOOP_REPEATS = 3
LOOP_TOKENS = 24
"""A loop is a phrase at least LOOP_REPEATS times running, over at least this many tokens."""

MAX_WORDS_PER_SECOND = 7
"""Nobody keeps up more, even with words of one syllable."""


def runaway_start(
    tokens: list[int], decode: Callable[[list[int]], str], seconds: float, *, out_of_room: bool
) -> int | None:
    """If `tokens` ends in a loop that `seconds` of audio can't have held, the length that keeps its
    phrase only once.

    `out_of_room` says that the tokens have used up a budget that real speech stays within.
    """
    if (loop := _loop(tokens)) is None:
        return None
    start, period = loop
    phrase = split_words(decode(tokens[start : start + period]))
    words = max(sum(any(map(str.isalnum, word)) for word in phrase), 1)
    too_many = words * ((len(tokens) - start) // period) > MAX_WORDS_PER_SECOND * seconds
    return start + period if too_many or out_of_room else None


def _loop(tokens: list[int]) -> tuple[int, int] | None:
    """Where the loop starts, and the length of its phrase."""
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        span = max(LOOP_REPEATS * period, LOOP_TOKENS)
        if span <= len(tokens) and tokens[period - span :] == tokens[-span:-period]:
            start = len(tokens) - span
            while start and tokens[start - 1] == tokens[start - 1 + period]:
                start -= 1
            return start, period
    return None
