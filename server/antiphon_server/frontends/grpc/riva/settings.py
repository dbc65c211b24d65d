"""Riva's recognition config as ours. What the model lacks is left out, and never fails a call."""

from riva.client.proto import riva_asr_pb2 as asr

from antiphon.v1 import recognition_pb2 as pb
from antiphon.v1.operations_pb2 import Model
from antiphon_server.calls import choice, languages
from antiphon_server.calls.api import Api
from antiphon_server.calls.live import Call
from antiphon_server.frontends.grpc.riva import names, unhonoured
from antiphon_server.frontends.grpc.riva.wire import audio_format


def recognition_config(api: Api, call: Call, given: asr.RecognitionConfig) -> pb.RecognitionConfig:
    config = pb.RecognitionConfig(
        model=names.recognition_model(api.node, given.model),
        language="" if given.language_code.lower() == "multi" else given.language_code,
        format=audio_format(given.encoding, given.sample_rate_hertz, given.audio_channel_count),
        separate_channels=given.enable_separate_recognition_per_channel,
    )
    pool = choice.recognition_pool(api.node, config)
    model = next(m for m in api.operations.list_models(call.caller).models if m.name == pool.name)
    can = model.capabilities
    if pool.description:
        unhonoured.report(call.record, unhonoured.in_recognition(given, can))
    config.word_times = given.enable_word_time_offsets and can.word_times
    config.written_form = not given.verbatim_transcripts and _has_written_forms(model, config)
    if given.diarization_config.enable_speaker_diarization and unhonoured.can_tag_speakers(can):
        config.speakers.SetInParent()
        if (most := given.diarization_config.max_speaker_count) > 0:
            config.speakers.max_count = min(most, model.limits.max_speakers)
    for hints in given.speech_contexts:
        if can.hotwords and hints.boost >= 0:  # a negative boost asks for the opposite
            config.hotwords.extend(hints.phrases)
    if given.endpointing_config.stop_history > 0:  # Riva's clients write "unset" as -1 or 0
        config.endpoint_silence_ms = given.endpointing_config.stop_history
    return config


def _has_written_forms(model: Model, config: pb.RecognitionConfig) -> bool:
    """In every language that the call may turn out to be in."""
    is_given = languages.tag(config.language).language
    possible = [config.language] if is_given else model.languages
    written = (languages.nearest(language, model.written_languages) for language in possible)
    return model.capabilities.written_form and all(written)
