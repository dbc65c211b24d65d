"""A recognition call on a worker: what to ask the engine next, and what to tell the caller.

Three threads meet here, under a lock that is never held in the engine: the socket's brings audio,
the scanner's brings voice activity, and the loop's runs the engine.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from antiphon.v1.recognition_pb2 import RecognitionConfig
from antiphon.worker.v1.worker_pb2 import Command, Event, Failed, Heard, Open
from antiphon_workers.recognition import evidence, turns
from antiphon_workers.recognition.decoding import Decoding
from antiphon_workers.recognition.endpointing import WINDOW, Rules
from antiphon_workers.recognition.holdings import Holdings
from antiphon_workers.recognition.settings import Schedule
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

LONG_SAMPLES = SAMPLE_RATE_HZ * 10
"""A final of more than this takes far longer than an interim, which hears only the latest part."""

REPORT_SAMPLES = SAMPLE_RATE_HZ // 2
"""The coordinator hears of settled audio in pieces of this size, even if there are no results."""


class RecognitionJob(Job):
    def __init__(
        self,
        number: int,
        opening: Open,
        emit: Emit,
        *,
        engine: RecognitionEngine[Any],
        rules: Callable[[RecognitionConfig], Rules],
        wake_loop: Callable[[], None],
        wake_scanner: Callable[["RecognitionJob"], None],
        holdings: Holdings | None = None,
    ) -> None:
        """`holdings` is shared with the worker's other jobs, if it has any."""
        super().__init__(number, opening, emit)
        holdings = holdings or Holdings(engine.info.max_batch)
        self._places, self._audio_budget = holdings.places, holdings.audio
        self._config = opening.recognition.config
        self._engine = engine
        self._wake_loop = wake_loop
        self._wake_scanner = wake_scanner
        self._lock = threading.Lock()
        self._schedule = Schedule(self._config, rules)
        self._utterances = Utterances(
            self._schedule, opening.recognition.checkpoint, engine.info.preceding_seconds
        )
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
                if command.listen.HasField("config"):
                    self._schedule.change(self._utterances.audio.end, command.listen.config)
                self._utterances.append(audio)
            else:
                self._utterances.settle(command.settle)
            self._audio_budget.record(self, self._utterances.audio.size_bytes)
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
        placed = self._places.is_open_to(self) or self._places.has_one(self)
        return self._claim if placed else None

    def wait_stage(self) -> Stage:
        claim = self._claim
        return Stage.FINALIZE_WAIT if claim and claim.need is Need.DEADLINE else Stage.STEP_WAIT

    def begin_step(self, room: int) -> list[Decoding]:
        """Put the most urgent queries to the engine, and return up to `room` that need a step."""
        requests: dict[Decoding, UtteranceRequest] = {}
        with self._lock:
            for utterance in self._due():
                decoding = self._decodings.get(utterance)
                if len(requests) == room or not self._places.is_open_to(self, decoding):
                    continue
                decoding = decoding or Decoding(utterance, self._engine, self.trace)
                self._decodings[utterance] = decoding
                self._ask(decoding)
                if decoding.under_way:
                    self._places.take(self, decoding)
                    requests[decoding] = self._request(decoding)
        for decoding, request in requests.items():
            decoding.prepare(request, self._config.fit_hotwords)
        return list(requests)

    def end_step(self, answers: Sequence[tuple[Decoding, Hypothesis | Failure | None]]) -> None:
        now, served, judged = time.monotonic(), False, False
        with self._lock:
            for decoding, answer in answers:
                if isinstance(answer, Failure):
                    self.fail(Failed.CAUSE_UNSPECIFIED, answer.detail)
                    return
                if decoding.stepped_at:
                    self.trace.add_time("step_interval", now - decoding.stepped_at)
                decoding.steps += 1
                if answer is not None:
                    decoding.take(answer)
                decoding.stepped_at = 0.0 if decoding.outcome else now
                if decoding.outcome is None:
                    continue
                self._places.leave(self, decoding)
                self.suspect, served = False, True
                judged |= self._use(decoding, decoding.outcome.hypothesis)
            heard = Heard()
            finished = self._make_finals(heard)
            if self._claim is not None:
                # A job with a backlog goes to the back of the line after each result.
                due_at = now if served or finished else self._claim.due_at
                self._claim = Claim(self._claim.need, now, due_at)
            self._report(heard)
        if judged:
            self._wake_scanner(self)
        for decoding in finished:
            decoding.release()

    def release(self) -> None:
        with self._lock:
            decodings, self._decodings = self._decodings, {}
        self._audio_budget.forget(self)
        for decoding in decodings.values():
            self._places.leave(self, decoding)
            decoding.release()

    def _use(self, decoding: Decoding, hypothesis: Hypothesis) -> bool:
        """Judge a pause by it and show it, where those are wanted. Says whether it was judged."""
        utterances, utterance = self._utterances, decoding.utterance
        judged = utterances.awaits_verdict(utterance)
        if judged := judged and decoding.asked == utterances.extent(utterance):
            utterances.take_verdict(utterance, turns.is_finished(hypothesis))
        if decoding.afresh and not hypothesis.text.startswith(utterance.record.stable_text):
            decoding.discard()
        elif self._config.interim_results and not utterance.record.end_reason:
            utterances.interim(utterance, hypothesis, decoding.asked[0])
        return judged

    def _is_urgent(self, utterance: Utterance) -> bool:
        return bool(utterance.record.end_reason) or self._utterances.awaits_verdict(utterance)

    def _due(self) -> list[Utterance]:
        """The utterances that need the loop: finals in order, then the longest unheard."""
        due = [utterance for utterance in self._utterances.pending if self._is_due(utterance)]
        return sorted(due, key=lambda u: -1 if self._is_urgent(u) else self._heard_until(u))

    def _is_due(self, utterance: Utterance) -> bool:
        end, complete = self._utterances.extent(utterance)
        if end > self._utterances.audio.end:
            return False  # It is still being replayed.
        record = utterance.record
        if end - record.start <= self._engine.info.short_seconds * SAMPLE_RATE_HZ:
            own = (u for u in self._utterances.pending if u.record.channel == record.channel)
            if next(own) is not utterance:
                return False
        decoding = self._decodings.get(utterance)
        if self._is_urgent(utterance) or (decoding and decoding.under_way):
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

    def _request(self, decoding: Decoding) -> UtteranceRequest:
        utterance = decoding.utterance
        return UtteranceRequest(
            language=self._config.language
            or ("" if decoding.afresh else utterance.record.language),
            likely_language=self._utterances.last_language(utterance.record.channel),
            hotwords=self._utterances.hotwords(utterance, decoding.asked[0]),
            word_times=self._config.word_times,
        )

    def _ask(self, decoding: Decoding) -> None:
        """Ask about the newest audio, unless that is done.

        A final displaces any query. An interim displaces only a long final that was begun in a
        pause which has since ended.
        """
        utterance = decoding.utterance
        end, complete = self._utterances.extent(utterance)
        asked_end, asked_final = decoding.asked
        long_final = asked_final and asked_end - utterance.record.start > LONG_SAMPLES
        displaces = complete or (long_final and self._config.interim_results)
        if decoding.asked == (end, complete) or (decoding.under_way and not displaces):
            return
        audio = self._utterances.samples(utterance, end)
        activity = bytes(utterance.activity[: len(audio) // WINDOW])
        preceding, preceding_texts = self._utterances.preceding(utterance)
        # Stable text depends on how many interims there was time for, and a verdict must not.
        afresh = self._utterances.awaits_verdict(utterance) and bool(utterance.record.stable_text)
        query = Query(
            audio=audio,
            settled_text="" if afresh else utterance.record.stable_text,
            surely_speech=evidence.surely_speech(activity),
            final=complete,
            preceding=preceding,
            preceding_texts=preceding_texts,
        )
        decoding.ask(end, query, activity, afresh)

    def _make_finals(self, heard: Heard) -> list[Decoding]:
        """Make the finals that are ready, keeping each channel's in order."""
        finished, blocked = [], set()
        for utterance in list(self._utterances.pending):
            record, decoding = utterance.record, self._decodings.get(utterance)
            if (
                record.channel not in blocked
                and decoding is not None
                and decoding.outcome is not None
                and decoding.asked == (record.end, True)
            ):
                hypothesis = decoding.outcome.hypothesis
                if not self._config.word_times:
                    hypothesis = replace(hypothesis, words=())
                self._utterances.final(utterance, hypothesis)
                for sentence in decoding.outcome.notices(record.start, record.end):
                    self.trace.notice(sentence)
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
        self._audio_budget.record(self, utterances.audio.size_bytes)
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
        need = Need.DEADLINE if self._is_urgent(due[0]) else Need.INTERIM
        need = Need.BACKGROUND if self.background else need
        if self._claim is None or self._claim.need is not need:
            now = time.monotonic()
            self._claim = Claim(need, self._claim.waiting_since if self._claim else now, now)
