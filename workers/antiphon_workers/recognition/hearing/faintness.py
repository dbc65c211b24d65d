"""Keeping crosstalk, and sound far below a channel's talker, from the engine. Pure.

A model hears every sound at the same level, so it writes down a whisper across the room as readily
as the person at the microphone.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from antiphon_workers.recognition.detection.endpointing import (
    SPEECH_PROBABILITY,
    WINDOW,
)
from antiphon_workers.recognition.detection.talker import CROSSTALK_DB, SILENT_DB
from antiphon_workers.recognition.hearing.asking import Reach, Sound
from antiphon_workers.recognition.hearing.evidence import surely_speech
from antiphon_workers.runtime.engine import Samples

FAINT_DB = 16
"""A talker's own quietest answers come up to 15 dB below their level."""

BEYOND_OWN_CHANNEL_DB = 18
BEYOND_SHARED_CHANNEL_DB = 26
"""Where each party has a channel, a voice that is this far down is somebody else's. On a single
channel it may be the other party, who can be 24 dB down on a bad line."""

ECHO_WINDOWS = 10
"""A line's echo comes up to a third of a second late."""

FOLLOWS = 0.6
"""Crosstalk rises and falls with its source at least this closely. Two talkers seldom do."""

STEADY_DB = 3.5
"""Half the windows of a copy have their loss within this range. For two talkers it is over 8."""

_MARGIN_WINDOWS = 6
"""A word's faint consonants lie within this of its vowel."""

_MOSTLY = 0.8
_SENTENCE_WINDOWS = 16
_LAST_WORDS_SAMPLES = 32 * WINDOW

Levels = NDArray[np.float64]
Mask = NDArray[np.bool_]


def sound_of(
    channels: Samples, channel: int, activity: bytes, talker_db: int | None, settled: str
) -> Sound:
    """An utterance, given the audio of every channel during it, of shape (channels, frames)."""
    audio = np.array(channels[channel])  # A view would keep every channel's audio alive.
    percents = np.frombuffer(activity[: len(audio) // WINDOW], np.uint8).copy()
    levels = _levels(channels)[:, : len(percents)]
    if not len(percents):
        return Sound(audio, b"", False, settled)
    # A faint voice or a clipped answer may never have been likely speech.
    own, speech = levels[channel], percents >= min(100 * SPEECH_PROBABILITY, 0.8 * percents.max())
    others = np.delete(levels, channel, axis=0).max(axis=0, initial=SILENT_DB)
    source = sliding_window_view(np.pad(others, (ECHO_WINDOWS, 1), "edge"), ECHO_WINDOWS + 2)
    overheard = source.max(axis=1) >= own + CROSSTALK_DB
    beyond_db = BEYOND_OWN_CHANNEL_DB if len(channels) > 1 else BEYOND_SHARED_CHANNEL_DB

    reach, stray = Reach.NEAR, np.zeros_like(speech)
    if talker_db is not None:
        below_db = talker_db - _vowels(own, speech)
        if below_db >= FAINT_DB:
            reach = Reach.FAINT if below_db < beyond_db else Reach.BEYOND
        stray = ~_widened(own > talker_db - beyond_db)
        if surely_speech(percents[stray & ~overheard].tobytes(), least=_SENTENCE_WINDOWS):
            stray &= overheard  # The talker has turned away, or somebody has answered them.
    elif overheard[own >= _vowels(own, speech)].mean() < _MOSTLY:
        stray = overheard & ~_widened(own > _vowels(own, speech) - beyond_db)
    elif _follows(own, others):  # If not, it is a quiet line whose talker began over another.
        reach = Reach.BEYOND

    if reach is Reach.BEYOND and not settled:
        return Sound(audio, b"", surely_speech(percents[~overheard].tobytes()), reach=reach)
    if (overheard & speech).any():
        stray |= _leak(own, others)
    stray &= _widened(stray & speech)
    if stray.any():  # Filled with the line's own hiss, as digital silence upsets a model.
        hiss = np.random.default_rng(0).normal(0, 10 ** (own.min() / 20), (stray.sum(), WINDOW))
        audio[: len(percents) * WINDOW].reshape(-1, WINDOW)[stray], percents[stray] = hiss, 0
        reach = reach if percents.any() else Reach.BEYOND
    activity, reach = percents.tobytes(), Reach.NEAR if settled else reach
    return Sound(audio, activity, surely_speech(activity), settled, reach, bool(stray.any()))


def goes_on_from(earlier: Samples, sound: Sound) -> bool:
    """Whether a faint sound is as loud as the last words, and so is in their voice."""
    if len(earlier) < _LAST_WORDS_SAMPLES:
        return False
    last, own = (_levels(audio[None])[0] for audio in (earlier[-_LAST_WORDS_SAMPLES:], sound.audio))
    return bool(np.percentile(last, 90) - np.percentile(own, 90) < FAINT_DB / 2)


def _levels(channels: Samples) -> Levels:
    windows = channels.shape[1] // WINDOW
    sizes = np.abs(channels[:, : windows * WINDOW]).reshape(len(channels), windows, WINDOW)
    loudness = sizes.mean(axis=2, dtype=np.float64)
    levels: Levels = 20 * np.log10(np.maximum(loudness, 10 ** (SILENT_DB / 20)))
    return levels


def _vowels(levels: Levels, speech: Mask) -> float:
    """As a talker's level is measured, but so that one word amid much else sets it."""
    loudest = np.sort(levels[_widened(speech)])[::-1]
    return float(loudest[min(speech.sum() // 4, _MARGIN_WINDOWS)])


def _leak(own: Levels, others: Levels) -> Mask:
    """The windows that hold nothing but a copy of another channel, at a steady loss and delay.

    Such a copy can be as loud as the words of a quiet talker, which stand out from it all the same.
    """
    fits = []
    for lag in range(ECHO_WINDOWS):
        source = np.pad(others, (lag, 0), "edge")[: len(own)]
        losses = (source - own)[source > source.max() - CROSSTALK_DB]
        if len(losses) >= _SENTENCE_WINDOWS:
            low, usual, high = np.percentile(losses, [35, 60, 85])
            fits.append((high - low, usual, lag))
    spread_db, loss_db, lag = min(fits, default=(np.inf, 0, 0))
    if spread_db > STEADY_DB or loss_db < CROSSTALK_DB:
        return np.zeros(len(own), bool)
    near = sliding_window_view(np.pad(others, (lag + 1, 1), "edge")[: len(own) + 2], 3)
    copy = np.maximum(near.max(axis=1) - loss_db, own.min())
    return ~_widened(own > copy + 2 * STEADY_DB, _MARGIN_WINDOWS // 2)


def _follows(own: Levels, others: Levels) -> bool:
    for lag in range(min(ECHO_WINDOWS, len(own) // 2)):
        late, early = own[lag:], others[: len(own) - lag]
        if late.std() and early.std() and np.corrcoef(late, early)[0, 1] >= FOLLOWS:
            return True
    return False


def _widened(mask: Mask, windows: int = _MARGIN_WINDOWS) -> Mask:
    near = sliding_window_view(np.pad(mask, windows), 2 * windows + 1)
    return np.asarray(near.any(axis=1))
