"""What to make of the model's probabilities: which language it hears, and whether any speech."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from antiphon_workers.runtime.recognition import UtteranceRequest

NO_SPEECH_PROBABILITY = 0.6
MIN_LOG_PROBABILITY = -1.0
"""Whisper's own test for silence: it suspects that there is no speech, and doubts its words."""

STOCK_PHRASE_TOKENS = 8
GUESS_PROBABILITY = 0.15
BELIEF = 0.1
"""An invented "Thank you." starts with a guess and is then finished with confidence, so its mean
probability hides it. These are the least probabilities of the first token: as the model gives it,
and multiplied by that of there being speech at all."""

NO_OPINION = 1e-6
"""large-v3-turbo gives no speech less than this probability, whatever it hears. Such a model is
taken to be at NO_SPEECH_PROBABILITY."""

LIKELY_LANGUAGE_ODDS = 20
"""How much the speaker's last language is favoured. A sentence in another overrules it easily."""


def choose_language(odds: Mapping[str, float], request: UtteranceRequest) -> str:
    """From the model's odds for each."""
    odds = dict(odds)
    if request.likely_language in odds:
        odds[request.likely_language] *= LIKELY_LANGUAGE_ODDS
    return request.language or max(odds, key=odds.__getitem__)


def chance_of_no_speech(scores: Sequence[float], no_speech: float) -> float:
    """The model's own, unless the way in which it wrote the text gives it away."""
    return 1.0 if scores and _invented(scores, no_speech) else no_speech


def _invented(scores: Sequence[float], no_speech: float) -> bool:
    """Whisper writes something for any noise. These signs also show on some real short words.

    `scores` has the log probability of each token, and of the end.
    """
    if no_speech > NO_SPEECH_PROBABILITY and np.mean(scores) < MIN_LOG_PROBABILITY:
        return True
    short = len(scores) - 1 <= STOCK_PHRASE_TOKENS
    halting = np.mean(scores[:STOCK_PHRASE_TOKENS]) < MIN_LOG_PROBABILITY
    speech = 1 - (NO_SPEECH_PROBABILITY if no_speech < NO_OPINION else no_speech)
    first = math.exp(scores[0])
    return bool(short or halting) and (first < GUESS_PROBABILITY or speech * first < BELIEF)
