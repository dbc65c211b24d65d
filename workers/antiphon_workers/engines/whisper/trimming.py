"""Leaving settled speech behind, so that a long utterance's interims cost what a short one's do.

The encoder is not causal, so it reads all the audio that it is given again for each query.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, TimedWord

TRIM_FROM_SAMPLES = 12 * SAMPLE_RATE_HZ
KEPT_SECONDS = 6.0
KEPT_TOKENS = 6
"""What is kept holds this much settled text, by which the decoder finds its place in the audio."""

_CHOICE_SECONDS = 1.5
"""The cut goes in the longest pause within this time before the latest place for it."""


@dataclass(frozen=True)
class Passed:
    """The start of an utterance that is no longer encoded, and its text."""

    samples: int = 0
    tokens: tuple[int, ...] = ()


def trimmed(
    passed: Passed,
    samples: int,
    settled: Sequence[int],
    words: Sequence[TimedWord],
    spans: Sequence[tuple[int, int]],
) -> Passed:
    """Pass over more. The other arguments describe what follows `passed`."""
    latest_s = samples / SAMPLE_RATE_HZ - KEPT_SECONDS
    cuts = [
        (before.end_seconds, after.start_seconds, token)
        for before, after, (token, _) in zip(words, words[1:], spans[1:], strict=False)
        if token <= len(settled) - KEPT_TOKENS and after.start_seconds <= latest_s
    ]
    if not cuts:
        return passed
    near = [cut for cut in reversed(cuts) if cut[1] >= cuts[-1][1] - _CHOICE_SECONDS]
    since_s, until_s, token = max(near, key=lambda cut: cut[1] - cut[0])
    return Passed(
        passed.samples + round((since_s + until_s) / 2 * SAMPLE_RATE_HZ),
        (*passed.tokens, *settled[:token]),
    )
