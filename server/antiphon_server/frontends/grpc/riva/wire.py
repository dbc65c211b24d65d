"""What both of Riva's services share."""

from riva.client.proto import riva_audio_pb2 as riva_audio

from antiphon.v1 import common_pb2 as pb
from antiphon_server.errors import CallError, Reason

_ENCODINGS = {
    riva_audio.ENCODING_UNSPECIFIED: pb.AUDIO_ENCODING_UNSPECIFIED,
    riva_audio.LINEAR_PCM: pb.AUDIO_ENCODING_PCM_S16LE,
    riva_audio.FLAC: pb.AUDIO_ENCODING_FLAC,
    riva_audio.MULAW: pb.AUDIO_ENCODING_MULAW,
    riva_audio.ALAW: pb.AUDIO_ENCODING_ALAW,
    riva_audio.OGGOPUS: pb.AUDIO_ENCODING_OGG_OPUS,
}


def audio_format(encoding: int, rate_hz: int, channels: int = 0) -> pb.AudioFormat:
    if encoding not in _ENCODINGS:
        names = ", ".join(riva_audio.AudioEncoding.Name(known) for known in _ENCODINGS if known)
        message = f"encoding is {encoding}, which is unknown; use one of {names}"
        raise CallError(Reason.INVALID_CONFIG, message)
    return pb.AudioFormat(encoding=_ENCODINGS[encoding], sample_rate_hz=rate_hz, channels=channels)
