"""A recognition call on a worker: what to ask the engine next, and what to tell the caller.

Three threads meet here, under a lock that is never held in the engine: the socket's brings audio,
the scanner's brings voice activity, and the loop's runs the engine.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from antiphon.worker.v1.worker_pb2 import Command, Event, Failed, Heard, Open
from antiphon_workers.recognition.endpointing import Rules
from antiphon_workers.recognition.utterances import Utterance, Utterances
from antiphon_workers.recognition.voice_activity import Activity
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import (
    SAMPLE_RATE_HZ,
    Failure,
    Hypothesis,
    Query,
    RecognitionEngine,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Stage
from antiphon_workers.stepping.jobs import Emit, Job
from antiphon_workers.stepping.policy import Claim, Need

FIRST_INTERIM_SAMPLES = SAMPLE_RATE_HZ * 8 // 10
"""Pre-roll, and about one word."""

INTERIM_SAMPLES = SAMPLE_RATE_HZ // 2
"""The new audio that earns an interim: a word or two. Under load they come less often."""

REPORT_SAMPLES = SAMPLE_RATE_HZ // 2
"""The coordinator hears of settled audio in pieces of this size, even if there are no results."""


@dataclass
class Decoding:
    """An utterance's dealings with the engine."""

    utterance: Utterance
    state: Any
    asked: tuple[int, bool] = (0, False)
    """The last query's end, and whether it was final."""
    answer: Hypothesis | None = None
    steps: int = 0
    stepped_at: float = 0.0
    """When the last step ended, while its query is unanswered."""

    @property
    def under_way(self) -> bool:
        return self.asked[0] > 0 and self.answer is None


class RecognitionJob(Job):
    def __init__(
        self,
        number: int,
        opening: Open,
        emit: Emit,
        *,
        engine: RecognitionEngine[Any],
        rules: Rules,
        wake_loop: Callable[[], None],
        wake_scanner: Callable[["RecognitionJob"], None],
    ) -> None:
        super().__init__(number, opening, emit)
        self._config = opening.recognition.config
        self._engine = engine
        self._wake_loop = wake_loop
        self._wake_scanner = wake_scanner
        self._lock = threading.Lock()
        self._utterances = Utterances(rules, opening.recognition.checkpoint)
        self._decodings: dict[Utterance, Decoding] = {}
        self._claim: Claim | None = None
        self._reported_samples = self._utterances.audio.start
        self._reported_busy = False

    def receive(self, command: Command) -> None:
        with self._lock:
            if command.HasField("listen"):
                audio = np.frombuffer(command.listen.audio, "<f4")
                audio = audio.reshape(-1, command.listen.channels or 1).T
                if len(audio) > 1 and not self._config.separate_channels:
                    audio = audio.mean(axis=0, keepdims=True)
                self._utterances.append(audio)
            else:
                self._utterances.settle(command.settle)
        self._wake_scanner(self)

    def unscanned(self, max_windows: int) -> list[tuple[Samples, bytes]]:
        with self._lock:
            return self._utterances.unscanned(max_windows)

    def scanned(self, activity: Sequence[Activity]) -> None:
        with self._lock:
            before = self._claim
            self._utterances.scan(activity)
            self._report(Heard())
            changed = self._claim is not before
        if changed:
            self._wake_loop()

    def claim(self) -> Claim | None:
        return self._claim

    def wait_stage(self) -> Stage:
        claim = self._claim
        return Stage.FINALIZE_WAIT if claim and claim.need is Need.DEADLINE else Stage.STEP_WAIT

    def begin_step(self, room: int) -> list[Decoding]:
        """Put the most urgent queries to the engine, and return up to `room` that need a step."""
        with self._lock:
            requests = {utterance: self._request(utterance) for utterance in self._due()[:room]}
        decodings = []
        for utterance, request in requests.items():
            decoding = self._decodings.get(utterance)
            decoding = decoding or Decoding(utterance, self._engine.start(request, self.trace))
            with self._lock:
                self._decodings[utterance] = decoding
                query = self._next_query(decoding)
            if query is not None:
                self._engine.ask(decoding.state, query)
            decodings.append(decoding)
        return [decoding for decoding in decodings if decoding.under_way]

    def end_step(self, answers: Sequence[tuple[Decoding, Hypothesis | Failure | None]]) -> None:
        now = time.monotonic()
        with self._lock:
            for decoding, answer in answers:
                if isinstance(answer, Failure):
                    self.fail(Failed.CAUSE_UNSPECIFIED, answer.detail)
                    return
                if decoding.stepped_at:
                    self.trace.add_time("step_interval", now - decoding.stepped_at)
                decoding.steps += 1
                decoding.answer, decoding.stepped_at = answer, 0.0 if answer else now
                if answer is None:
                    continue
                self.suspect = False
                if self._config.interim_results and not decoding.utterance.record.end_reason:
                    self._utterances.interim(decoding.utterance, answer, decoding.asked[0])
            heard = Heard()
            finished = self._make_finals(heard)
            if self._claim is not None:
                # A job with a backlog goes to the back of the line after each result.
                served = finished or any(answer is not None for _, answer in answers)
                self._claim = Claim(self._claim.need, now, now if served else self._claim.due_at)
            self._report(heard)
        for decoding in finished:
            self._engine.release(decoding.state)

    def release(self) -> None:
        with self._lock:
            decodings, self._decodings = self._decodings, {}
        for decoding in decodings.values():
            self._engine.release(decoding.state)

    def _due(self) -> list[Utterance]:
        """The utterances that need the loop: finals in order, then the longest unheard."""
        due = [utterance for utterance in self._utterances.pending if self._is_due(utterance)]
        return sorted(due, key=lambda u: -1 if u.record.end_reason else self._heard_until(u))

    def _is_due(self, utterance: Utterance) -> bool:
        end, complete = self._utterances.extent(utterance)
        if end > self._utterances.audio.end:
            return False  # It is still being replayed.
        decoding = self._decodings.get(utterance)
        if utterance.record.end_reason or (decoding and decoding.under_way):
            return True
        if complete and not self.background:
            # Start on the final now. If the pause turns out to be the end, it is ready.
            return decoding is None or decoding.asked != (end, True)
        wanted = INTERIM_SAMPLES if decoding else FIRST_INTERIM_SAMPLES
        return self._config.interim_results and end - self._heard_until(utterance) >= wanted

    def _heard_until(self, utterance: Utterance) -> int:
        decoding = self._decodings.get(utterance)
        if decoding is None:
            return utterance.record.start
        return 0 if decoding.under_way else decoding.asked[0]

    def _request(self, utterance: Utterance) -> UtteranceRequest:
        return UtteranceRequest(
            language=self._config.language or utterance.record.language,
            likely_language=self._utterances.last_language(utterance.record.channel),
            hotwords=tuple(self._config.hotwords),
            word_times=self._config.word_times,
        )

    def _next_query(self, decoding: Decoding) -> Query | None:
        """The newest audio, unless its query is already put. Only a final displaces another."""
        record = decoding.utterance.record
        end, complete = self._utterances.extent(decoding.utterance)
        if decoding.asked == (end, complete) or (decoding.under_way and not complete):
            return None
        decoding.asked, decoding.answer = (end, complete), None
        return Query(
            audio=self._utterances.audio.read(record.start, end)[record.channel],
            settled_text=record.stable_text,
            surely_speech=record.surely_speech,
            final=complete,
        )

    def _make_finals(self, heard: Heard) -> list[Decoding]:
        """Make the finals that are ready, keeping each channel's in order."""
        finished, blocked = [], set()
        for utterance in list(self._utterances.pending):
            record, decoding = utterance.record, self._decodings.get(utterance)
            if (
                record.channel not in blocked
                and decoding is not None
                and decoding.answer is not None
                and decoding.asked == (record.end, True)
            ):
                self._utterances.final(utterance, decoding.answer)
                heard.utterance_steps[record.number] = decoding.steps
                finished.append(self._decodings.pop(utterance))
            else:
                blocked.add(record.channel)
        return finished

    def _report(self, heard: Heard) -> None:
        """Bring the claim up to date, and tell the coordinator whatever it should know."""
        self._update_claim()
        utterances = self._utterances
        busy = self._claim is not None
        settled = utterances.release_settled()
        if not (
            utterances.results
            or busy != self._reported_busy
            or settled - self._reported_samples >= REPORT_SAMPLES
        ):
            return
        for result in utterances.results:
            if result.HasField("transcript"):
                self.trace.count("finals" if result.transcript.is_final else "interims")
        heard.results.extend(utterances.results)
        heard.checkpoint.CopyFrom(utterances.checkpoint())
        heard.busy = busy
        utterances.results.clear()
        self._reported_samples, self._reported_busy = settled, busy
        self.send(Event(heard=heard))

    def _update_claim(self) -> None:
        due = self._due()
        if not due:
            self._claim = None
            return
        need = Need.DEADLINE if due[0].record.end_reason else Need.INTERIM
        need = Need.BACKGROUND if self.background else need
        if self._claim is None or self._claim.need is not need:
            now = time.monotonic()
            self._claim = Claim(need, self._claim.waiting_since if self._claim else now, now)
