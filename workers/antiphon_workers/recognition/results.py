"""An utterance's events, as the caller gets them. Pure."""

from antiphon.v1.recognition_pb2 import SpeechStarted, StreamRecognizeResponse, Transcript, Word
from antiphon.worker.v1.checkpoint_pb2 import PendingUtterance
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis


def started(record: PendingUtterance) -> StreamRecognizeResponse:
    event = SpeechStarted(
        utterance=record.number, channel=record.channel, start_ms=_ms(record.start)
    )
    return StreamRecognizeResponse(speech_started=event)


def interim(
    record: PendingUtterance, text: str, language: str, end: int
) -> StreamRecognizeResponse:
    transcript = Transcript(
        utterance=record.number,
        channel=record.channel,
        text=text,
        stable_text=record.stable_text,
        start_ms=_ms(record.start),
        end_ms=_ms(end),
        language=language,
    )
    return StreamRecognizeResponse(transcript=transcript)


def final(record: PendingUtterance, text: str, heard: Hypothesis) -> StreamRecognizeResponse:
    result = interim(record, text, heard.language, record.end)
    transcript = result.transcript
    transcript.stable_text, transcript.is_final = text, True
    transcript.end_reason = record.end_reason
    transcript.words.extend(
        Word(
            text=word.text,
            start_ms=min(transcript.start_ms + 1000 * word.start_seconds, transcript.end_ms),
            end_ms=min(transcript.start_ms + 1000 * word.end_seconds, transcript.end_ms),
            confidence=word.confidence,
        )
        for word in heard.words
    )
    return result


def _ms(position: int) -> float:
    return position * 1000 / SAMPLE_RATE_HZ
