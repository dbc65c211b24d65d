"""Making the detector forget a talker who has stopped, so that it hears the next.

Silero adapts to a voice, and then takes one that is 15 dB quieter for background, for many seconds.
It adapts to music and noise in the same way, so forgetting at other times would cost false alarms.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from antiphon_workers.recognition.detection.endpointing import (
    STILL_SPEECH_PROBABILITY,
    SURE_PROBABILITY,
    WINDOW,
)
from antiphon_workers.recognition.detection.voice_activity import Activity, Judge
from antiphon_workers.runtime.engine import Samples

TALKER_WINDOWS = 4
PAUSE_WINDOWS = 8
"""A talker is this many windows of sure speech, and has stopped after this many of none."""

REPLY_WINDOWS = 125
REPLY_RISE = 4.0
REPLY_TRIES = 2
"""For 4 s after that, a sound 12 dB above the pause that the detector dismisses is judged afresh
too, as it is most alert to a faint voice that it meets from the first. More tries would let
background music hold an utterance open."""

_WATCH = struct.Struct("<4if")


@dataclass
class _Watch:
    sure_windows: int = 0
    quiet_windows: int = 0
    reply_windows: int = 0
    tries: int = 0
    floor: float = math.inf

    def forgets(self, probability: float, loudness: float) -> bool:
        """Take a window, and say whether the detector starts afresh after it."""
        self.sure_windows += probability >= SURE_PROBABILITY
        self.quiet_windows = self.quiet_windows + 1 if probability < STILL_SPEECH_PROBABILITY else 0
        self.reply_windows = max(self.reply_windows - 1, 0)
        self.floor = min(self.floor, loudness)
        if self.quiet_windows < PAUSE_WINDOWS:
            return False
        stopped, self.sure_windows = self.sure_windows >= TALKER_WINDOWS, 0
        if stopped:
            self.reply_windows, self.tries, self.floor = REPLY_WINDOWS, REPLY_TRIES, loudness
        elif self.reply_windows and self.tries and loudness > REPLY_RISE * self.floor:
            self.tries -= 1
        else:
            return False
        self.quiet_windows = PAUSE_WINDOWS // 2
        return True


def judge_forgetfully(judge: Judge, channels: Sequence[tuple[Samples, bytes]]) -> list[Activity]:
    """A channel's memory is its watch, then the detector's own."""
    verdicts = judge([(audio, memory[_WATCH.size :]) for audio, memory in channels])
    rests = {}
    for index, ((audio, memory), verdict) in enumerate(zip(channels, verdicts, strict=True)):
        watch = _Watch(*_WATCH.unpack_from(memory)) if memory else _Watch()
        windows = zip(verdict.probabilities, verdict.loudness, strict=True)
        count = next((n for n, window in enumerate(windows, 1) if watch.forgets(*window)), None)
        memory = _WATCH.pack(*astuple(watch)) + (b"" if count else verdict.memory)
        verdicts[index] = Activity(verdict.probabilities[:count], verdict.loudness, memory)
        if count and count < len(verdict.probabilities):
            rests[index] = (audio[count * WINDOW :], memory)
    if rests:
        for index, rest in zip(rests, judge_forgetfully(judge, [*rests.values()]), strict=True):
            start = verdicts[index]
            probabilities = start.probabilities + rest.probabilities
            verdicts[index] = Activity(probabilities, start.loudness, rest.memory)
    return verdicts
