"""From utterances to a Realtime session's items. An item is one turn of the speaker's.

With server voice activity an item is one utterance. Without it, an item is all that was said
between two commits. Nothing here waits: each method gives the events that are now due.
"""

import math
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from antiphon.v1 import recognition_pb2 as pb

Event: TypeAlias = dict[str, object]

_TRANSCRIPTION = "conversation.item.input_audio_transcription"


def new_id(kind: str) -> str:
    return f"{kind}_{secrets.token_hex(10)}"


@dataclass
class _Item:
    id: str = field(default_factory=lambda: new_id("item"))
    announced: bool = False
    finals: list[pb.Transcript] = field(default_factory=list)
    sent: str = ""
    """Its deltas so far, joined."""


class Items:
    def __init__(self) -> None:
        self.clearing = False
        """The open item is about to be dropped, so no more is said of it."""
        self.offset_ms = 0.0
        """The session's audio that came before the present call's."""
        self._detects_until_ms = math.inf
        """Where in the session's audio turn detection was switched off. Results lag behind it."""
        self._item = _Item()
        self._previous_id: str | None = None
        self._utterances: dict[int, pb.Transcript] = {}
        """The latest of each that is unfinished. One may begin before the last has its final."""

    @property
    def has_text(self) -> bool:
        return any(final.text for final in self._item.finals)

    def detect_turns(self, on: bool, from_ms: float) -> None:
        """`from_ms` is a time in the present call's audio."""
        switched_off_ms = min(self._detects_until_ms, self.offset_ms + from_ms)
        self._detects_until_ms = math.inf if on else switched_off_ms

    def hear(self, result: pb.StreamRecognizeResponse) -> Iterator[Event]:
        if result.HasField("speech_started"):
            started = result.speech_started
            self._utterances[started.utterance] = pb.Transcript(start_ms=started.start_ms)
        elif result.HasField("transcript"):
            self._utterances[result.transcript.utterance] = result.transcript
        for number, latest in list(self._utterances.items()):
            yield from self._follow(latest)
            if not latest.is_final:
                return
            del self._utterances[number]

    def commit(self) -> Iterator[Event]:
        item, finals = self._item, self._item.finals
        if item.announced and finals:
            end_ms = round(self.offset_ms + finals[-1].end_ms)
            yield self._event("input_audio_buffer.speech_stopped", audio_end_ms=end_ms)
        yield self._event("input_audio_buffer.committed", previous_item_id=self._previous_id)
        yield self._message("added", None)
        yield from self._extend("")
        languages = dict.fromkeys(final.language for final in finals if final.language)
        seconds = sum(final.end_ms - final.start_ms for final in finals) / 1000
        yield self._event(
            f"{_TRANSCRIPTION}.completed",
            content_index=0,
            transcript=item.sent,
            languages=[{"code": code} for code in languages],
            usage={"type": "duration", "seconds": round(seconds, 3)},
        )
        yield self._message("done", item.sent)
        self._item, self._previous_id = _Item(), item.id

    def clear(self) -> Iterator[Event]:
        self._item, self.clearing = _Item(), False
        yield {"type": "input_audio_buffer.cleared"}

    def _follow(self, latest: pb.Transcript) -> Iterator[Event]:
        detects_turns = self._detects_until_ms == math.inf
        ends_turn = latest.end_reason == pb.END_REASON_SILENCE or (
            detects_turns and latest.is_final and latest.end_reason != pb.END_REASON_FINALIZE
        )
        if self.clearing and not ends_turn:
            return
        start_ms = self.offset_ms + latest.start_ms
        if start_ms < self._detects_until_ms and not self._item.announced:
            self._item.announced = True
            yield self._event("input_audio_buffer.speech_started", audio_start_ms=round(start_ms))
        if latest.is_final:
            self._item.finals.append(latest)
        if ends_turn:
            yield from self.commit()
        elif latest.end_reason != pb.END_REASON_FINALIZE:  # whose commit is about to follow
            yield from self._extend("" if latest.is_final else latest.stable_text)

    def _extend(self, stable_text: str) -> Iterator[Event]:
        """A delta can't be taken back, so only text that will not change is sent."""
        item = self._item
        text = " ".join(filter(None, [*(final.text for final in item.finals), stable_text]))
        if delta := text[len(item.sent) :]:
            item.sent = text
            yield self._event(f"{_TRANSCRIPTION}.delta", content_index=0, delta=delta)

    def _event(self, kind: str, **fields: object) -> Event:
        return {"type": kind, "item_id": self._item.id, **fields}

    def _message(self, stage: str, transcript: str | None) -> Event:
        item = {
            "id": self._item.id,
            "object": "realtime.item",
            "type": "message",
            "role": "user",
            "status": "completed",
            "content": [{"type": "input_audio", "transcript": transcript}],
        }
        kind = f"conversation.item.{stage}"
        return {"type": kind, "previous_item_id": self._previous_id, "item": item}
