"""What voice activity says about one utterance, and about a hypothesis of it. Pure.

`activity` is the probability of speech in each window, in percent, a byte each.
"""

from collections.abc import Sequence

import numpy as np

from antiphon_workers.recognition.endpointing import SPEECH_PROBABILITY, SURE_PROBABILITY, WINDOW
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, TimedWord

_WINDOW_SECONDS = WINDOW / SAMPLE_RATE_HZ

MIN_SURE_WINDOWS = 4
AMPLE_SURE_WINDOWS = 32
"""Music makes the detector sure for a moment now and then, amid much doubt. A word makes it sure
for most of its length, and a second of that is speech whatever surrounds it."""

VOICED_PROBABILITY = 0.5
MIN_SKIPPED_SECONDS = 0.6
"""So much voice with no word on it is more than the error of word times."""

_MARGIN_SECONDS = 0.2
_WORD_SECONDS = 1.0
_LETTER_SECONDS = 0.15
"""Skipped speech often shows as a very long word beside it, so a word covers no more than one
second, or than this for each letter."""


def surely_speech(activity: bytes) -> bool:
    probabilities = np.frombuffer(activity, np.uint8) / 100
    sure = int((probabilities >= SURE_PROBABILITY).sum())
    half = int((probabilities >= SPEECH_PROBABILITY).sum()) / 2
    return sure >= max(MIN_SURE_WINDOWS, min(half, AMPLE_SURE_WINDOWS))


def skipped(activity: bytes, words: Sequence[TimedWord]) -> tuple[int, int] | None:
    """The samples of the most speech in a row that no word covers, if there is enough of it."""
    voiced = np.frombuffer(activity, np.uint8) / 100 >= VOICED_PROBABILITY
    covered = np.zeros(len(voiced), bool)
    for word in words:
        longest_s = max(_WORD_SECONDS, _LETTER_SECONDS * len(word.text))
        start_s = max(word.start_seconds - _MARGIN_SECONDS, 0)
        end_s = min(word.end_seconds, word.start_seconds + longest_s) + _MARGIN_SECONDS
        covered[round(start_s / _WINDOW_SECONDS) : round(end_s / _WINDOW_SECONDS)] = True
    windows = np.flatnonzero(voiced & ~covered)
    between_words = np.split(windows, np.flatnonzero(np.diff(covered.cumsum()[windows])) + 1)
    most = max(between_words, key=len)
    if len(most) * _WINDOW_SECONDS < MIN_SKIPPED_SECONDS:
        return None
    return int(most[0]) * WINDOW, (int(most[-1]) + 1) * WINDOW
