"""The interface of an engine that listens.

An engine only turns an utterance's audio, plus the text already settled, into a hypothesis. Voice
activity, endpointing, stable text and the audio clock belong to `antiphon_workers.recognition`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from antiphon_workers.runtime.engine import EngineContext, EngineInfo, Samples
from antiphon_workers.runtime.trace import Trace

State = TypeVar("State")

SAMPLE_RATE_HZ = 16_000
"""What the voice activity model, and so every recognition engine, listens at."""


@dataclass(frozen=True, kw_only=True)
class RecognitionInfo(EngineInfo):
    """The coordinator refuses whatever is not declared here, so an engine never sees it."""

    sample_rate_hz: int = SAMPLE_RATE_HZ
    word_times: bool = False
    hotwords: bool = False
    language_detection: bool = False
    max_utterance_seconds: float = 28.0
    """Longer speech is cut at the best nearby boundary."""
    preceding_seconds: float = 0.0
    """The most that the engine wants in `Query.preceding`."""
    short_seconds: float = 0.0
    """An utterance up to this long is not asked about until the one before it has its final. An
    engine that batches needs this wherever it uses `Query.preceding`, which would be incomplete."""


@dataclass(frozen=True, kw_only=True)
class UtteranceRequest:
    """What stays the same for a whole utterance."""

    language: str = ""
    """One of the declared languages, or empty to detect it."""
    likely_language: str = ""
    """What this speaker last spoke, which may tip a detection that is in doubt."""
    hotwords: tuple[str, ...] = ()
    word_times: bool = False


@dataclass(frozen=True, kw_only=True)
class Query:
    """A request for a hypothesis."""

    audio: Samples
    """The utterance from its start. A later query's starts with the same samples."""
    settled_text: str = ""
    """The hypothesis must start with this, and stay in the language that it was heard in."""
    surely_speech: bool = True
    """False if voice activity is off, or was only half convinced, as by a sneeze."""
    final: bool = False
    """The audio is expected to hold the whole utterance, so word times are wanted if asked for.

    Such a query is made as soon as speech pauses, so others follow it if the speaker goes on.
    """
    preceding: Samples = field(default_factory=lambda: np.zeros(0, np.float32))
    """What the channel said just before, if anything, for context. Its words are already sent."""
    preceding_texts: tuple[str, ...] = ()
    """Those words, utterance by utterance. Empty if `preceding` starts in the middle of one."""


@dataclass(frozen=True)
class TimedWord:
    """Times count from the start of the query's audio."""

    text: str
    start_seconds: float
    end_seconds: float
    confidence: float | None = None


@dataclass(frozen=True)
class Hypothesis:
    text: str
    language: str
    words: tuple[TimedWord, ...] = ()
    """A final may have them unasked. Speech that they leave uncovered is then heard again."""
    ending_in_doubt: bool = field(default=False, kw_only=True)
    """The model was unsure of its last word or mark, as it is when a speaker breaks off."""
    cut_short: bool = False
    """The engine had to stop the model, so the audio may hold more. A final is heard again."""
    wordless: bool = False
    """The model wrote nothing for what was surely speech. A final is heard again."""


@dataclass(frozen=True)
class Failure:
    """One query can't be answered. Its call fails, and the others in the batch go on."""

    detail: str
    """The cause. It must not quote what was said."""


class RecognitionEngine(ABC, Generic[State]):
    """Transcribes utterances. `State` is whatever the engine keeps for one between queries."""

    info: RecognitionInfo

    @abstractmethod
    def __init__(self, context: EngineContext) -> None:
        """Load the model and set `info`, or raise `SetupError`."""

    @abstractmethod
    def start(self, request: UtteranceRequest, trace: Trace) -> State:
        """Take on an utterance, or raise `RequestError`."""

    @abstractmethod
    def ask(self, state: State, query: Query) -> None:
        """Set the query that the next steps work on, dropping any that is unanswered."""

    @abstractmethod
    def step(self, batch: Sequence[State]) -> Sequence[Hypothesis | Failure | None]:
        """Advance each query by a bounded amount of work; None where it isn't answered yet.

        The queries may be at different stages, and any of them may be left out of the next batch.
        All work belongs inside a `trace.stage`; count what is decoded as `tokens`. An exception
        other than `EngineDeadError` fails the batch's calls.
        """

    def release(self, state: State) -> None:
        """Free an utterance that ended or was cancelled. Called once for each `start`."""
