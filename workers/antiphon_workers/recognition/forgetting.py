"""Making the detector forget a talker who has stopped, so that it hears the next.

Silero adapts to a voice, and then takes one that is 15 dB quieter for background, for many seconds.
"""

from collections.abc import Sequence

from antiphon_workers.recognition.endpointing import (
    STILL_SPEECH_PROBABILITY,
    SURE_PROBABILITY,
    WINDOW,
)
from antiphon_workers.recognition.voice_activity import Activity, Judge
from antiphon_workers.runtime.engine import Samples

TALKER_WINDOWS = 4
PAUSE_WINDOWS = 8
"""It forgets after this many windows of sure speech, then this many in a row of none. Forgetting
at other times would cost false alarms, as it adapts to music and noise in the same way."""


def judge_forgetfully(judge: Judge, channels: Sequence[tuple[Samples, bytes]]) -> list[Activity]:
    """A channel's memory is a byte for each of the two counts, then the detector's own."""
    verdicts = judge([(audio, memory[2:]) for audio, memory in channels])
    rests = {}
    for index, ((audio, memory), verdict) in enumerate(zip(channels, verdicts, strict=True)):
        sure, quiet = memory[:2] or (0, 0)
        for count, probability in enumerate(verdict.probabilities, 1):
            sure = min(sure + (probability >= SURE_PROBABILITY), TALKER_WINDOWS)
            quiet = quiet + 1 if probability < STILL_SPEECH_PROBABILITY else 0
            if quiet == PAUSE_WINDOWS:
                if sure == TALKER_WINDOWS:
                    verdicts[index] = Activity(verdict.probabilities[:count], verdict.loudness, b"")
                    if count < len(verdict.probabilities):
                        rests[index] = (audio[count * WINDOW :], b"")
                    break
                sure = quiet = 0
        else:
            memory = bytes([sure, quiet]) + verdict.memory
            verdicts[index] = Activity(verdict.probabilities, verdict.loudness, memory)
    if rests:
        for index, rest in zip(rests, judge_forgetfully(judge, [*rests.values()]), strict=True):
            start = verdicts[index]
            probabilities = start.probabilities + rest.probabilities
            verdicts[index] = Activity(probabilities, start.loudness, rest.memory)
    return verdicts
