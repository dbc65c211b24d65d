"""Noticing that a decoder has started to go round in circles."""

LOOP_REPEATS = 3
LOOP_TOKENS = 24
"""A loop is a phrase said at least LOOP_REPEATS times running, over at least this many tokens.
People repeat themselves too ("no, no, no", "0, 0, 0, 0"), but not for so long."""


def loop_start(tokens: list[int]) -> int | None:
    """If `tokens` ends in a loop, the length that keeps its phrase only once."""
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        span = max(LOOP_REPEATS * period, LOOP_TOKENS)
        if span <= len(tokens) and tokens[period - span :] == tokens[-span:-period]:
            start = len(tokens) - span
            while start and tokens[start - 1] == tokens[start - 1 + period]:
                start -= 1
            return start + period
    return None
