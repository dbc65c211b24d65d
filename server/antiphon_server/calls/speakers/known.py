"""Sets up a call's labels, which means hearing its known speakers' recordings."""

from antiphon.v1.common_pb2 import PRIORITY_BATCH
from antiphon.v1.operations_pb2 import Model
from antiphon.v1.recognition_pb2 import RecognitionConfig, Speakers
from antiphon_server.calls.live import Call
from antiphon_server.calls.speakers.grouping import Voice, joined
from antiphon_server.calls.speakers.labels import Labels
from antiphon_server.calls.speakers.naming import confusable, holds_two_people
from antiphon_server.calls.speakers.request import by_voice
from antiphon_server.calls.validation import check_size
from antiphon_server.config import Limits
from antiphon_server.errors import CallError, Reason
from antiphon_server.scheduling.placement import Placement
from antiphon_server.scheduling.recognition import phrases_of
from antiphon_server.voices import decode_recording

_LEAST_SPEECH_S = 1.0


async def labelling(
    call: Call,
    config: RecognitionConfig,
    model: Model,
    limits: Limits,
    placement: Placement,
    *,
    unary: bool,
) -> Labels | None:
    """Leaves `config` as a worker takes it, with no names and no recordings."""
    if not config.HasField("speakers"):
        return None
    speakers = config.speakers
    plain = RecognitionConfig(
        language=config.language, word_times=config.word_times, speakers=Speakers()
    )

    async def voices_in(audio: bytes) -> list[Voice]:
        check_size("it", len(audio), limits.max_audio_bytes)
        samples = await decode_recording(audio, model.sample_rate_hz, limits, call.room)
        voices = [Voice.of(each) for each in await phrases_of(placement, plain, samples)]
        if sum(voice.seconds for voice in voices) < _LEAST_SPEECH_S:
            message = f"it has under {_LEAST_SPEECH_S:g} s of speech; give 3 to 10 s of the voice"
            raise CallError(Reason.INVALID_AUDIO, message)
        return voices

    known = {}
    for index, person in enumerate(speakers.known):
        try:
            voices = await voices_in(person.audio)
        except CallError as error:
            if error.reason not in (Reason.INVALID_AUDIO, Reason.LIMIT_EXCEEDED):
                raise
            raise CallError(error.reason, f"speakers.known[{index}].audio: {error}") from None
        known[person.name] = joined(voices)
        if holds_two_people(voices):
            call.record.notice(
                f"speakers.known[{index}] seems to hold more than one voice, so the wrong person "
                "may be named; use a recording of one"
            )
    for sentence in confusable(known):
        call.record.notice(sentence)

    is_file = unary or (config.priority == PRIORITY_BATCH and not config.interim_results)
    labels = Labels(speakers, known, is_file, call.record.notice)
    if by_voice(speakers):
        config.speakers.Clear()
        if not config.word_times:
            call.record.notice(
                "this model has no word times, so each utterance has one speaker, whoever spoke "
                "most of it"
            )
    else:
        config.ClearField("speakers")
    return labels
