"""Cuts a final into phrases: runs of words that are taken to have one speaker. Pure."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, TimedWord

FRAMES_PER_SECOND = 100
_FRAME = SAMPLE_RATE_HZ // FRAMES_PER_SECOND

LONGEST = 300
"""In frames. A longer phrase has a surer voiceprint, but may hide a change of speaker."""

PAUSE = 25
"""Frames of quiet between two words, after which somebody else may well be speaking."""

_SHORTEST = 10
_QUIET_DB = 28
"""Below the loud frames. The encoder was trained on speech with its pauses cut out."""

_TELEPHONE_BINS = 48
_TELEPHONE_LEAK = 1e-5
"""The share of its power that resampling and rounding leave above 4.8 kHz in 8 kHz audio."""

_SENTENCE_ENDS = (".", "?", "!", "…", "。", "？", "！", "؟", "।")


@dataclass(frozen=True)
class Phrase:
    words: int
    speech: Samples
    """Without its pauses."""
    runs_on: bool
    """No pause and no sentence's end parts it from the phrase before."""

    @property
    def narrowband(self) -> bool:
        frames = self.speech.reshape(-1, _FRAME) * np.hanning(_FRAME)
        power = (abs(np.fft.rfft(frames)) ** 2).sum(axis=0)  # a bin for each 100 Hz
        return bool(power[_TELEPHONE_BINS:].sum() < _TELEPHONE_LEAK * power.sum())


def phrases(audio: Samples, words: Sequence[TimedWord]) -> list[Phrase]:
    """Without timed words, the audio is cut evenly, into phrases that all run on."""
    audio = np.pad(audio, (0, max(_SHORTEST * _FRAME - len(audio), -len(audio) % _FRAME)))
    frames = audio.reshape(-1, _FRAME)
    quiet = _quiet(frames)
    if not words:
        loud = frames[~quiet]
        parts = np.array_split(loud, -(-len(loud) // LONGEST))
        return [Phrase(0, _speech(part), index > 0) for index, part in enumerate(parts)]

    times = np.array([(word.start_seconds, word.end_seconds) for word in words])
    starts, ends = np.clip(np.rint(times * FRAMES_PER_SECOND), 0, len(frames)).astype(int).T
    # Some models stretch words over the pauses, so those are measured in the audio too.
    pauses = np.maximum(
        np.diff(np.append(0, quiet.cumsum())[(starts + ends) // 2]), starts[1:] - ends[:-1]
    )
    stops = np.array([w.text.rstrip("\"'”’»)").endswith(_SENTENCE_ENDS) for w in words[:-1]], bool)
    commas = np.array([not word.text[-1:].isalnum() for word in words[:-1]], bool)
    breaks = np.flatnonzero(stops | (pauses >= PAUSE)) + 1

    def cut(first: int, end: int) -> Iterator[tuple[int, int]]:
        """A long run is halved at the likeliest place near its middle."""
        if end - first == 1 or ends[end - 1] - starts[first] <= LONGEST:
            yield first, end
            return
        inner = slice(first, end - 1)
        off_centre = abs(ends[inner] - (starts[first] + ends[end - 1]) / 2)
        middle = first + 1 + int(np.argmax(pauses[inner] + 10 * commas[inner] - off_centre / 8))
        yield from cut(first, middle)
        yield from cut(middle, end)

    found = []
    for run in itertools.pairwise([0, *breaks.tolist(), len(words)]):
        for first, end in cut(*run):
            start = min(starts[first], len(frames) - _SHORTEST)
            own = frames[start : max(ends[end - 1], start + _SHORTEST)]
            found.append(Phrase(end - first, _speech(own), first > run[0]))
    return found


def _quiet(frames: Samples) -> NDArray[np.bool_]:
    """Frames that are quiet, and have quiet neighbours."""
    power = np.convolve((frames**2).mean(axis=1), np.ones(5))[2:-2]
    return np.asarray(power < np.percentile(power, 95) * 10 ** (-_QUIET_DB / 10))


def _speech(frames: Samples) -> Samples:
    loud = frames[~_quiet(frames)]
    return (loud if len(loud) >= _SHORTEST else frames)[:LONGEST].ravel()
