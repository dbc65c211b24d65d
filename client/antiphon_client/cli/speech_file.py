"""A synthesis stream written to a file, with its progress and any shortfall reported."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from antiphon_client import (
    AudioEncoding,
    Client,
    FinishReason,
    Profile,
    SegmentEnd,
    SegmentStart,
    SpokenWord,
    SynthesisAudio,
    SynthesisConfig,
    SynthesisStarted,
    Transcript,
)
from antiphon_client.cli.files import STANDARD_STREAM, whole_file
from antiphon_client.cli.terminal import (
    UINT32_MAX,
    complain,
    err,
    progress,
)
from antiphon_client.wire import SynthesisInput


@dataclass
class SpeechSummary:
    started: SynthesisStarted = field(default_factory=SynthesisStarted)
    profile: Profile = field(default_factory=Profile)
    samples: int = 0
    incomplete: int = 0
    """The segments that ended with LENGTH or ERROR."""
    spoken: list[Transcript] = field(default_factory=list)
    """Each segment that had audio, with its times and any words."""


def speak(
    client: Client,
    text: str | Iterable[SynthesisInput],
    config: SynthesisConfig,
    output: Path,
    *,
    show_phonemes: bool = False,
) -> SpeechSummary:
    speech = SpeechSummary()
    start = end = 0  # The current segment's place in the text.
    with (
        whole_file(output) as file,
        progress() as line,
        client.stream_synthesize(text, config) as stream,
    ):
        for event in stream:
            match event:
                case SynthesisStarted():
                    speech.started = event
                case SegmentStart():
                    start, end = end, end + len(event.text)
                    opening = event
                case SynthesisAudio():
                    file.write(event.data)
                    file.flush()
                case SegmentEnd():
                    speech.samples = event.end_sample_offset
                    if speech.samples > opening.sample_offset:
                        rate_hz = speech.started.format.sample_rate_hz
                        speech.spoken.append(_spoken(opening, event, stream.words, rate_hz))
                    stream.words.clear()
                    if show_phonemes:
                        _show_phonemes(event, speech.samples > opening.sample_offset)
                    if isinstance(text, str):
                        line.update(f"{end / len(text):.0%} spoken")
                    if event.finish_reason != FinishReason.FINISH_REASON_COMPLETE:
                        speech.incomplete += 1
                        complain("warning", _shortfall(event, start, end))
                case Profile():
                    speech.profile = event
        if output != STANDARD_STREAM and file.readable():
            _record_length(file, speech.started.format.encoding, speech.samples)
    return speech


def _spoken(
    start: SegmentStart, end: SegmentEnd, words: list[SpokenWord], rate_hz: int
) -> Transcript:
    """A segment in the form that subtitles are made from."""
    ms = 1000 / rate_hz
    spoken = Transcript(
        text=start.text, start_ms=start.sample_offset * ms, end_ms=end.end_sample_offset * ms
    )
    for word in words:
        spoken.words.add(
            text=word.text, start_ms=word.sample_offset * ms, end_ms=word.end_sample_offset * ms
        )
    return spoken


def _show_phonemes(event: SegmentEnd, had_audio: bool) -> None:
    if event.phonemes:
        err.out(f"{event.normalized_text}\n  {event.phonemes}", highlight=False)
    elif had_audio and event.finish_reason == FinishReason.FINISH_REASON_COMPLETE:
        complain("warning", f"the model gave no phonemes for segment {event.segment}")


def _shortfall(event: SegmentEnd, start: int, end: int) -> str:
    reason = FinishReason.Name(event.finish_reason).removeprefix("FINISH_REASON_")
    return f"characters {start + 1} to {end} ended with {reason}: {event.detail}"


def _record_length(file: BinaryIO, encoding: AudioEncoding.ValueType, samples: int) -> None:
    """A stream's header can't give its length, which many readers of files depend on."""
    size = file.tell()
    file.seek(0)
    header = bytearray(file.read(128))
    if encoding == AudioEncoding.AUDIO_ENCODING_WAV and header and size < UINT32_MAX:
        data = header.index(b"data") + 8
        struct.pack_into("<I", header, 4, size - 8)
        struct.pack_into("<I", header, data - 4, size - data)
    elif encoding == AudioEncoding.AUDIO_ENCODING_FLAC and header:
        # STREAMINFO's sample count is the low 36 bits of these 64 (RFC 9639, section 8.2).
        (fields,) = struct.unpack_from(">Q", header, 18)
        struct.pack_into(">Q", header, 18, fields >> 36 << 36 | samples)
    file.seek(0)
    file.write(header)
