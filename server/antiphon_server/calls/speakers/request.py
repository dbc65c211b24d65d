"""Checks `RecognitionConfig.speakers`. No message quotes a name, as errors are logged."""

from antiphon.v1.recognition_pb2 import RecognitionConfig, Speakers
from antiphon.worker.v1.worker_pb2 import LoadResponse
from antiphon_server.errors import CallError, Reason

MOST_SPEAKERS = 16

_LONGEST_NAME = 64


def by_voice(speakers: Speakers) -> bool:
    """Whether it needs the encoder. Channels' names alone don't."""
    return bool(speakers.known or not speakers.channel_names)


def check_speakers(config: RecognitionConfig, engine: LoadResponse) -> None:
    """Labels go on words, so this also asks for those where the model has them."""
    if not config.HasField("speakers"):
        return
    speakers, can = config.speakers, engine.model.capabilities
    for field in ("count", "max_count"):
        if speakers.HasField(field) and not 1 <= getattr(speakers, field) <= MOST_SPEAKERS:
            raise CallError(
                Reason.INVALID_CONFIG,
                f"speakers.{field} can't be {getattr(speakers, field)}; it must be 1 to "
                f"{MOST_SPEAKERS}, or unset",
            )
    if speakers.count and speakers.max_count:
        raise CallError(Reason.INVALID_CONFIG, "speakers.count and max_count: set only one")
    names = [known.name for known in speakers.known]
    _check_names("known", names)
    _check_names("channel_names", list(speakers.channel_names))
    if len(set(names)) < len(names):
        message = "speakers.known has a name twice; give one recording for each person"
        raise CallError(Reason.INVALID_CONFIG, message)
    if speakers.channel_names and not config.separate_channels:
        raise CallError(Reason.INVALID_CONFIG, "speakers.channel_names needs separate_channels")
    if not by_voice(speakers) and speakers.count not in (0, len(speakers.channel_names)):
        message = "speakers.count differs from channel_names, which gives each channel one speaker"
        raise CallError(Reason.INVALID_CONFIG, message)
    if by_voice(speakers) and not can.speakers:
        raise CallError(Reason.UNSUPPORTED_OPTION, f"speakers: {engine.no_speakers}")
    config.word_times = can.word_times


def _check_names(field: str, names: list[str]) -> None:
    if len(names) > MOST_SPEAKERS:
        message = f"speakers.{field} has {len(names)} entries; send at most {MOST_SPEAKERS}"
        raise CallError(Reason.LIMIT_EXCEEDED, message)
    for index, name in enumerate(names):
        if not name.strip() or len(name) > _LONGEST_NAME or name.splitlines() != [name]:
            raise CallError(
                Reason.INVALID_CONFIG,
                f"speakers.{field}[{index}] needs a name of 1 to {_LONGEST_NAME} characters, on "
                "one line",
            )
