"""The Python client. Requests and events are the messages of `antiphon.v1`."""

from antiphon.v1.common_pb2 import AudioEncoding, AudioFormat, Draining, FinishReason, Priority
from antiphon.v1.profile_pb2 import Profile
from antiphon.v1.recognition_pb2 import (
    EndReason,
    Finalize,
    Finalized,
    Hotwords,
    RecognitionConfig,
    RecognitionHeartbeat,
    RecognitionStarted,
    SpeechStarted,
    Transcript,
    TurnDetection,
    Update,
)
from antiphon.v1.synthesis_pb2 import (
    Clear,
    Cleared,
    Flush,
    Flushed,
    Pause,
    Reference,
    Sampling,
    SegmentEnd,
    SegmentStart,
    SpokenWord,
    SpokenWords,
    SynthesisAudio,
    SynthesisConfig,
    SynthesisHeartbeat,
    SynthesisStarted,
)
from antiphon_client.async_client import AsyncClient
from antiphon_client.client import Client
from antiphon_client.credentials import Credentials
from antiphon_client.errors import AntiphonError
from antiphon_client.speech import AsyncSynthesisStream, SynthesisStream, heard
from antiphon_client.streams import AsyncStream, Stream

__all__ = [
    "AntiphonError",
    "AsyncClient",
    "AsyncStream",
    "AsyncSynthesisStream",
    "AudioEncoding",
    "AudioFormat",
    "Clear",
    "Cleared",
    "Client",
    "Credentials",
    "Draining",
    "EndReason",
    "Finalize",
    "Finalized",
    "FinishReason",
    "Flush",
    "Flushed",
    "Hotwords",
    "Pause",
    "Priority",
    "Profile",
    "RecognitionConfig",
    "RecognitionHeartbeat",
    "RecognitionStarted",
    "Reference",
    "Sampling",
    "SegmentEnd",
    "SegmentStart",
    "SpeechStarted",
    "SpokenWord",
    "SpokenWords",
    "Stream",
    "SynthesisAudio",
    "SynthesisConfig",
    "SynthesisHeartbeat",
    "SynthesisStarted",
    "SynthesisStream",
    "Transcript",
    "TurnDetection",
    "Update",
    "heard",
]
