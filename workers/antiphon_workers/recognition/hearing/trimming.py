"""Leaving settled speech behind, so that a long utterance's interims cost what a short one's do.

An encoder is not causal, so it reads all the audio that it is given again for each query.
"""

from dataclasses import dataclass, replace

from antiphon_workers.recognition.detection.endpointing import WINDOW
from antiphon_workers.recognition.hearing import aligner
from antiphon_workers.recognition.hearing.asking import Sound
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis

KEPT_SECONDS = 6.0
KEPT_WORDS = 4
"""What is kept holds this much settled text, by which a model finds its place in the audio."""

_CHOICE_SECONDS = 1.5
"""The cut goes in the longest pause within this time before the latest place for it."""


@dataclass(frozen=True)
class Passed:
    """The start of an utterance that interims no longer hear, and its text."""

    samples: int = 0
    text: str = ""

    def rest_of(self, sound: Sound) -> Sound:
        if not self.samples:
            return sound
        return replace(
            sound,
            audio=sound.audio[self.samples :],
            activity=sound.activity[self.samples // WINDOW :],
            settled=sound.settled.removeprefix(self.text).lstrip(),
        )

    def further(self, whole: Sound, heard: Hypothesis) -> "Passed":
        """Pass over more, given a hypothesis of the rest."""
        rest = self.rest_of(whole)
        words = aligner.cut(heard, len(aligner.letters(rest.settled)))[0].words
        cuts = [
            (words[n - 1].end_seconds, words[n].start_seconds, n)
            for n in range(1, len(words) - KEPT_WORDS + 1)
            if words[n].start_seconds <= rest.seconds - KEPT_SECONDS
        ]
        if not cuts:
            return self
        near = [cut for cut in reversed(cuts) if cut[1] >= cuts[-1][1] - _CHOICE_SECONDS]
        since_s, until_s, count = max(near, key=lambda cut: cut[1] - cut[0])
        passed = len(aligner.letters(self.text)) + aligner.letters_of(words[:count])
        text = aligner.cut(Hypothesis(whole.settled, ""), passed)[0].text
        return Passed(self.samples + round((since_s + until_s) / 2 * SAMPLE_RATE_HZ), text)
