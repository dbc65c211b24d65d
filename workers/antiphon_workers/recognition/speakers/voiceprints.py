"""A worker's finals, as phrases with voiceprints."""

from collections.abc import Iterable
from functools import cached_property

from antiphon.worker.v1 import worker_pb2 as pb
from antiphon_workers.recognition.speakers.encoder import Encoder, Resemblyzer
from antiphon_workers.recognition.speakers.phrases import phrases
from antiphon_workers.runtime.engine import EngineContext, Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis

PART = "speakers"


class Voiceprints:
    """For the loop's thread. The encoder is loaded by the first call that wants it."""

    def __init__(self, context: EngineContext) -> None:
        self._context = context

    @cached_property
    def encoder(self) -> Encoder:
        return Resemblyzer(self._context.part(PART))

    def of(self, finals: Iterable[tuple[int, Samples, Hypothesis]]) -> list[pb.Phrase]:
        """Each final is its utterance's number, its audio and its words."""
        found = [
            (number, phrase)
            for number, audio, hypothesis in finals
            if hypothesis.text
            for phrase in phrases(audio, hypothesis.words)
        ]
        if not found:
            return []
        prints = self.encoder.voiceprints([phrase.speech for _, phrase in found])
        return [
            pb.Phrase(
                utterance=number,
                words=phrase.words,
                voiceprint=voiceprint.astype("<f4").tobytes(),
                seconds=len(phrase.speech) / SAMPLE_RATE_HZ,
                runs_on=phrase.runs_on,
                narrowband=phrase.narrowband,
            )
            for (number, phrase), voiceprint in zip(found, prints, strict=True)
        ]
