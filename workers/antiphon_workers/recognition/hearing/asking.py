"""What the policies work on, and what passes between them and the engine."""

from collections.abc import Generator, Hashable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import TypeAlias, TypeVar

from antiphon_workers.recognition.hearing.aligner import starting_with
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import (
    SAMPLE_RATE_HZ,
    Hypothesis,
    Policies,
    Query,
    RecognitionInfo,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Trace


@dataclass(frozen=True)
class Ask:
    request: UtteranceRequest
    query: Query
    thread: Hashable = None
    """Asks of one thread start with the same audio, so the engine keeps its state between them."""


Result = TypeVar("Result")
Hearing: TypeAlias = Generator[Ask, Hypothesis, Result]


class Reach(Enum):
    """How a sound's level compares with that of its channel's talker."""

    NEAR = auto()
    FAINT = auto()
    BEYOND = auto()


@dataclass(frozen=True, eq=False)
class Sound:
    """An utterance, or a piece of one."""

    audio: Samples
    activity: bytes
    """The probability of speech in each window, in percent, a byte each."""
    sure: bool
    """The detector was sure that it is speech."""
    settled: str = ""
    """The words that the caller has been promised."""
    reach: Reach = Reach.NEAR
    muted: bool = False
    """Crosstalk was taken out, so it may not start with the samples that it did before."""

    @property
    def seconds(self) -> float:
        return len(self.audio) / SAMPLE_RATE_HZ


@dataclass(frozen=True)
class Terms:
    """What all the queries of one hearing have in common."""

    info: RecognitionInfo
    request: UtteranceRequest
    final: bool
    trace: Trace

    @property
    def policies(self) -> Policies:
        return self.info.policies

    def in_language(self, language: str) -> "Terms":
        """Held to a language that the engine named, unless the caller has given one."""
        if self.request.language or language not in self.info.languages:
            return self
        return replace(self, request=replace(self.request, language=language))

    def without_hotwords(self) -> "Terms":
        return replace(self, request=replace(self.request, hotwords=()))


def plainly(terms: Terms, sound: Sound) -> Hearing[Hypothesis]:
    """One query, of nothing but the sound."""
    query = Query(
        audio=sound.audio, settled_text=sound.settled, surely_speech=sound.sure, final=terms.final
    )
    return starting_with(sound.settled, (yield Ask(terms.request, query)))
