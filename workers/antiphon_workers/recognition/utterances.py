"""One call's audio, cut into utterances on one clock. Pure: no threads, no engine, no time."""

from collections import deque
from collections.abc import Iterable, Sequence

from antiphon.v1.recognition_pb2 import (
    Finalized,
    SpeechStarted,
    StreamRecognizeResponse,
    Transcript,
    Word,
)
from antiphon.worker.v1.checkpoint_pb2 import Checkpoint, PendingUtterance
from antiphon.worker.v1.worker_pb2 import Settle
from antiphon_workers.recognition.audio_buffer import AudioBuffer
from antiphon_workers.recognition.endpointing import (
    SURE_PROBABILITY,
    WINDOW,
    Ended,
    Endpointer,
    Rules,
    Started,
)
from antiphon_workers.recognition.stable_text import StableText
from antiphon_workers.recognition.voice_activity import Activity
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis


class Utterance:
    """Announced, and still without a final."""

    def __init__(self, record: PendingUtterance) -> None:
        self.record = record
        self.stable = StableText(record.stable_text)
        self.showed_text = False


class Utterances:
    """Results collect in `results`; `checkpoint` accounts for exactly those made so far."""

    def __init__(self, rules: Rules, checkpoint: Checkpoint) -> None:
        self._rules = rules
        self._state = state = Checkpoint()
        state.CopyFrom(checkpoint)
        del state.utterances[:]
        self._endpointers = [Endpointer(rules, channel.endpoint) for channel in state.channels]
        self._unapplied: deque[tuple[int, Settle]] = deque()
        self._unanswered: deque[tuple[int, Settle]] = deque()
        self.audio = AudioBuffer(state.settled_samples)
        self.pending = [
            Utterance(PendingUtterance.FromString(record.SerializeToString()))
            for record in checkpoint.utterances
        ]
        self.results: list[StreamRecognizeResponse] = []

    def append(self, audio: Samples) -> None:
        """Take audio of shape (channels, frames)."""
        if not self._endpointers:
            self._endpointers = [
                Endpointer(self._rules, self._state.channels.add().endpoint) for _ in audio
            ]
        self.audio.append(audio)

    def settle(self, settle: Settle) -> None:
        """End the utterances at the audio appended so far, once that has been scanned."""
        self._unapplied.append((self.audio.end, settle))

    def unscanned(self, max_windows: int) -> list[tuple[Samples, bytes]]:
        """Each channel's next whole windows and detector memory, or nothing if there are none."""
        start = self._state.scanned_samples
        end = self._unapplied[0][0] if self._unapplied else self.audio.end
        windows = min((end - start) // WINDOW, max_windows)
        if windows <= 0:
            return []
        audio = self.audio.read(start, start + windows * WINDOW)
        return [(audio[i], channel.detector) for i, channel in enumerate(self._state.channels)]

    def scan(self, activity: Sequence[Activity]) -> None:
        """Take the verdict on what `unscanned` gave, and apply each Settle that is then reached."""
        state = self._state
        # Window by window across channels, so that numbering doesn't depend on message sizes.
        for window in range(len(activity[0].probabilities) if activity else 0):
            position = state.scanned_samples = state.scanned_samples + WINDOW
            for channel, judged in enumerate(activity):
                probability, loudness = judged.probabilities[window], judged.loudness[window]
                self._mark(
                    channel, self._endpointers[channel].advance(position, probability, loudness)
                )
                if probability >= SURE_PROBABILITY and (record := self._open_on(channel)):
                    record.surely_speech = True
        for channel, judged in enumerate(activity):
            state.channels[channel].detector = judged.memory

        while self._unapplied and self._unapplied[0][0] < state.scanned_samples + WINDOW:
            position, settle = self._unapplied.popleft()
            self._unanswered.append((position, settle))
            if position < state.scanned_samples:
                continue  # A replay: the checkpoint already shows its effect.
            for channel, endpointer in enumerate(self._endpointers):
                self._mark(
                    channel, endpointer.settle(state.scanned_samples, position, settle.reason)
                )
                # Otherwise the speech that just ended would ring on and open another utterance.
                state.channels[channel].detector = b""
            state.scanned_samples = position
        self._answer_settles()

    def extent(self, utterance: Utterance) -> tuple[int, bool]:
        """Where its audio ends for now, and whether that looks like all of it."""
        record = utterance.record
        if record.end_reason:
            return record.end, True
        endpointer, scanned = self._endpointers[record.channel], self._state.scanned_samples
        return endpointer.certain_end(scanned), endpointer.paused(scanned)

    def last_language(self, channel: int) -> str:
        return self._state.channels[channel].language

    def interim(self, utterance: Utterance, hypothesis: Hypothesis, end: int) -> None:
        """Show a hypothesis of the audio up to `end`, unless there is nothing to show or undo."""
        record = utterance.record
        text = utterance.stable.update(hypothesis.text)
        if not record.stable_text and utterance.stable.settled:
            record.language = hypothesis.language
        record.stable_text = utterance.stable.settled
        if text or utterance.showed_text:
            utterance.showed_text = bool(text)
            self._transcribe(record, hypothesis, end, text, record.stable_text)

    def final(self, utterance: Utterance, hypothesis: Hypothesis) -> None:
        record = utterance.record
        text = utterance.stable.conform(hypothesis.text)
        transcript = self._transcribe(record, hypothesis, record.end, text, text)
        transcript.is_final, transcript.end_reason = True, record.end_reason
        transcript.words.extend(
            Word(
                text=word.text,
                start_ms=min(transcript.start_ms + 1000 * word.start_seconds, transcript.end_ms),
                end_ms=min(transcript.start_ms + 1000 * word.end_seconds, transcript.end_ms),
                confidence=word.confidence,
            )
            for word in hypothesis.words
        )
        if text:
            self._state.channels[record.channel].language = hypothesis.language
        self.pending.remove(utterance)
        self._answer_settles()

    def release_settled(self) -> int:
        """Drop the audio that is final or silent, and return where the rest starts."""
        scanned = self._state.scanned_samples
        needed = [endpointer.needed_from(scanned) for endpointer in self._endpointers]
        needed += [utterance.record.start for utterance in self.pending]
        self.audio.drop_before(min(needed, default=scanned))
        return self.audio.start

    def checkpoint(self) -> Checkpoint:
        checkpoint = Checkpoint()
        checkpoint.CopyFrom(self._state)
        checkpoint.settled_samples = self.audio.start
        checkpoint.utterances.extend(utterance.record for utterance in self.pending)
        return checkpoint

    def _mark(self, channel: int, edges: Iterable[Started | Ended]) -> None:
        for edge in edges:
            if isinstance(edge, Started):
                number = self._state.next_utterance
                self._state.next_utterance += 1
                record = PendingUtterance(number=number, channel=channel, start=edge.position)
                self.pending.append(Utterance(record))
                started = SpeechStarted(
                    utterance=number, channel=channel, start_ms=_ms(edge.position)
                )
                self.results.append(StreamRecognizeResponse(speech_started=started))
            elif ending := self._open_on(channel):
                ending.end, ending.end_reason = edge.position, edge.reason

    def _open_on(self, channel: int) -> PendingUtterance | None:
        records = (utterance.record for utterance in reversed(self.pending))
        return next((r for r in records if r.channel == channel and not r.end_reason), None)

    def _answer_settles(self) -> None:
        while self._unanswered:
            position, settle = self._unanswered[0]
            if any(utterance.record.start < position for utterance in self.pending):
                return
            self._unanswered.popleft()
            self.results.append(StreamRecognizeResponse(finalized=Finalized(id=settle.id)))

    def _transcribe(
        self, record: PendingUtterance, hypothesis: Hypothesis, end: int, text: str, stable: str
    ) -> Transcript:
        transcript = Transcript(
            utterance=record.number,
            channel=record.channel,
            text=text,
            stable_text=stable,
            start_ms=_ms(record.start),
            end_ms=_ms(end),
            language=hypothesis.language,
        )
        self.results.append(StreamRecognizeResponse(transcript=transcript))
        return self.results[-1].transcript


def _ms(position: int) -> float:
    return position * 1000 / SAMPLE_RATE_HZ
