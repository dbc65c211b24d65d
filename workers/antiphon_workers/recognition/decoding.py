"""One utterance's dealings with the engine. Only the loop's thread changes them."""

from dataclasses import replace
from typing import Any

from antiphon_workers.recognition.rehearing import Hearing, Outcome, hear
from antiphon_workers.recognition.utterances import Utterance
from antiphon_workers.runtime.engine import RequestError
from antiphon_workers.runtime.recognition import (
    Hypothesis,
    Query,
    RecognitionEngine,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Trace


class Decoding:
    def __init__(self, utterance: Utterance, engine: RecognitionEngine[Any], trace: Trace) -> None:
        self.utterance = utterance
        self.state: Any = None
        self.asked = (0, False)
        """The end of the audio that was last asked about, and whether that was for a final."""
        self.afresh = False
        """That query left out the stable text, and all else that interims had given."""
        self.outcome: Outcome | None = None
        self.steps = 0
        self.stepped_at = 0.0
        """When the last step ended, while there is no outcome."""
        self._engine = engine
        self._trace = trace
        self._work: tuple[Hearing, Query] | None = None
        """The hearing that is under way, and the query that it waits on."""
        self._started = False
        self._hotwords: tuple[str, ...] = ()
        self._query_is_put = False
        self._state_is_of_a_piece = False
        self._query_is_of_a_piece = False
        self._language = ""

    @property
    def under_way(self) -> bool:
        return self._work is not None

    def ask(self, end: int, query: Query, activity: bytes, afresh: bool) -> None:
        """Drop whatever is under way for this. The engine learns of it in `prepare`."""
        hearing = hear(query, activity)
        self.asked, self.afresh, self.outcome = (end, query.final), afresh, None
        self._work = hearing, next(hearing)
        self._query_is_put = self._query_is_of_a_piece = False

    def discard(self) -> None:
        """Forget the outcome, so that its audio is asked about again."""
        self.asked, self.outcome = (self.asked[0], False), None

    def prepare(self, request: UtteranceRequest, fit_hotwords: bool) -> None:
        """Make `state` ready for a step."""
        assert self._work is not None
        if self._query_is_put:
            return
        if self._query_is_of_a_piece or self._state_is_of_a_piece:
            self.release()  # A state's queries all start with the same audio.
        if self.afresh or request.hotwords != self._hotwords:
            self.release()
        if self._query_is_of_a_piece:
            request = replace(request, likely_language=self._language)
        if not self._started:
            self.state, self._started = self._start(request, fit_hotwords), True
            self._state_is_of_a_piece, self._hotwords = self._query_is_of_a_piece, request.hotwords
        self._engine.ask(self.state, self._work[1])
        self._query_is_put = True

    def take(self, hypothesis: Hypothesis) -> None:
        """The engine's answer gives either the outcome or another query."""
        assert self._work is not None
        hearing, _ = self._work
        if not self._query_is_of_a_piece:
            self._language = hypothesis.language
        try:
            self._work = hearing, hearing.send(hypothesis)
        except StopIteration as finished:
            self._work, self.outcome = None, finished.value
        else:
            self._query_is_put, self._query_is_of_a_piece = False, True
            self._trace.count("pieces_heard_again")

    def release(self) -> None:
        """Free what the engine holds. A query that is under way starts again at its next step."""
        if self._started:
            self._engine.release(self.state)
        self.state, self._started, self._query_is_put = None, False, False

    def _start(self, request: UtteranceRequest, fit_hotwords: bool) -> Any:
        """Only the engine knows how many hotwords it has room for, and it tells by refusing."""
        given = len(request.hotwords)
        while True:
            kept = len(request.hotwords)
            try:
                state = self._engine.start(request, self._trace)
            except RequestError:
                if not (fit_hotwords and kept):
                    raise
                request = replace(request, hotwords=request.hotwords[: kept * 7 // 8])
            else:
                if kept < given:
                    self._trace.notice(f"the model took the first {kept} of the {given} hotwords")
                return state
