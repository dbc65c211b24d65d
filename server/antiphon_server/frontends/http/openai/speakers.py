"""What a transcription's form may say about who speaks."""

import base64
from typing import Annotated

from pydantic import Field

from antiphon.v1.recognition_pb2 import KnownSpeaker, Speakers
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.http.openai.fields import Fields

REFERENCE_BYTES = 8 << 20
"""Twice ten seconds of stereo WAV at 48 kHz and 24 bits, in base64."""

THEIR_NAMES = {
    r"speakers\.count": "speaker_count",
    r"speakers\.channel_names": "channel_names",
    r"speakers\.known(\[\d+\])\.audio": r"known_speaker_references\1",
    r"speakers\.known": "known_speaker_names",
    "speakers": "response_format",
}


class SpeakerFields(Fields):
    known_speaker_names: tuple[str, ...] = ()
    known_speaker_references: tuple[str, ...] = ()
    # These two are not OpenAI's.
    speaker_count: Annotated[int, Field(ge=1, lt=1 << 31)] | None = None
    channel_names: tuple[str, ...] = ()

    @property
    def speaker_field(self) -> str | None:
        """One of these that was given."""
        return next((name for name in SpeakerFields.model_fields if getattr(self, name)), None)

    def speakers(self) -> Speakers:
        names, references = self.known_speaker_names, self.known_speaker_references
        if len(names) != len(references):
            raise CallError(
                Reason.INVALID_CONFIG,
                f"known_speaker_names: there are {len(names)}, and {len(references)} "
                "known_speaker_references; give one recording for each name",
            )
        known = [
            KnownSpeaker(name=name, audio=_content(url))
            for name, url in zip(names, references, strict=True)
        ]
        return Speakers(count=self.speaker_count, known=known, channel_names=self.channel_names)


def _content(data_url: str) -> bytes:
    """Its type is ignored, since a recording is known by its content."""
    head, _, encoded = data_url.partition(";base64,")
    try:
        if head.lower().startswith("data:") and encoded:
            # The `base64` command breaks its lines.
            return base64.b64decode(encoded.encode().translate(None, b" \r\n"), validate=True)
    except ValueError:
        pass
    message = "known_speaker_references: give each as a data URL, data:audio/wav;base64,..."
    raise CallError(Reason.INVALID_CONFIG, message)
