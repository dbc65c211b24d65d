"""Joins the utterances of one long turn, because Riva's clients take a final as its end.

We cut an utterance that grows too long, even while the speaker goes on. Passed on as a final, that
would have a voice agent interrupt them.
"""

from antiphon.v1 import recognition_pb2 as pb

_LONGEST_TURN_MS = 120_000
"""Every interim repeats the whole turn, and a broadcast may never pause."""


class FinalJoiner:
    """Follows the events of a stream with one channel."""

    def __init__(self) -> None:
        self._held: pb.Transcript | None = None
        self._open_utterances: set[int] = set()
        self._draining = False

    def follow(self, event: pb.StreamRecognizeResponse) -> pb.Transcript | None:
        """What to show the client because of this event."""
        match event.WhichOneof("event"):
            case "speech_started":
                self._open_utterances.add(event.speech_started.utterance)
            case "transcript":
                return self._extend(event.transcript)
            case "draining":
                self._draining = True
                return self._release()
            case "heartbeat" | "finalized" | "profile" if not self._open_utterances:
                return self._release()  # the cut fell on the last pause
        return None

    def _extend(self, latest: pb.Transcript) -> pb.Transcript:
        turn = joined([self._held, latest] if self._held else [latest])
        if latest.is_final:
            self._open_utterances.discard(latest.utterance)
            goes_on = (
                latest.end_reason == pb.END_REASON_MAX_LENGTH
                and turn.end_ms - turn.start_ms < _LONGEST_TURN_MS
                and not self._draining
            )
            self._held = turn if goes_on else None
            turn.is_final = not goes_on
        return turn

    def _release(self) -> pb.Transcript | None:
        if not self._held:
            return None
        turn, self._held = joined([self._held]), None
        turn.is_final = True
        return turn


def joined(parts: list[pb.Transcript]) -> pb.Transcript:
    """Consecutive transcripts of one channel, as one."""
    return pb.Transcript(
        channel=parts[0].channel,
        text=" ".join(part.text for part in parts if part.text),
        start_ms=parts[0].start_ms,
        end_ms=parts[-1].end_ms,
        language=next((part.language for part in parts if part.text), ""),
        words=[word for part in parts for word in part.words],
    )
