"""Whether a model has room for a call's hotwords, found out before any speech needs them."""

from collections import deque
from typing import Any

from antiphon_workers.runtime.engine import RequestError
from antiphon_workers.runtime.recognition import RecognitionEngine, UtteranceRequest
from antiphon_workers.runtime.trace import Trace


class Hotwords:
    def __init__(self, given: tuple[str, ...]) -> None:
        self.given = self.kept = given


class Fitting:
    """Only the engine knows how many hotwords it has room for, and it tells by refusing."""

    def __init__(
        self, engine: RecognitionEngine[Any], trace: Trace, language: str, cut_to_fit: bool
    ) -> None:
        self._engine, self._trace = engine, trace
        self._language, self._cut_to_fit = language, cut_to_fit
        self._unchecked: deque[Hotwords] = deque()
        self._last = Hotwords(())

    @property
    def due(self) -> bool:
        return bool(self._unchecked)

    def add(self, given: tuple[str, ...]) -> Hotwords:
        if given != self._last.given:
            self._last = Hotwords(given)
            if given:
                self._unchecked.append(self._last)
        return self._last

    def check_next(self) -> None:
        """On the loop's thread. Raises `RequestError` if they don't fit and may not be cut."""
        hotwords = self._unchecked[0]
        while True:
            request = UtteranceRequest(language=self._language, hotwords=hotwords.kept)
            try:
                self._engine.release(self._engine.start(request, self._trace))
                break
            except RequestError:
                if not (self._cut_to_fit and hotwords.kept):
                    raise
                hotwords.kept = hotwords.kept[: len(hotwords.kept) * 7 // 8]
        if (kept := len(hotwords.kept)) < (given := len(hotwords.given)):
            self._trace.notice(f"the model took the first {kept} of the {given} hotwords")
        self._unchecked.popleft()
