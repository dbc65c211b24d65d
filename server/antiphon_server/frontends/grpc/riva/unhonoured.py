"""Riva's options that have no effect here. Riva's messages have no place to say so.

They are reported and not refused, since Pipecat and LiveKit set some of them on every call.
"""

from collections.abc import Iterable

from riva.client.proto import riva_asr_pb2 as asr
from riva.client.proto import riva_tts_pb2 as tts

from antiphon.v1.operations_pb2 import Capabilities
from antiphon_server.records.record import Record


def in_recognition(given: asr.RecognitionConfig, can: Capabilities) -> list[str]:
    hints, endpointing = given.speech_contexts, given.endpointing_config.ListFields()
    labelled = given.diarization_config.enable_speaker_diarization
    asked = {
        "profanity_filter": given.profanity_filter,
        "diarization_config": labelled and not can_tag_speakers(can),
        "max_alternatives": given.max_alternatives > 1,
        "custom_configuration": given.custom_configuration,
        "enable_word_time_offsets": given.enable_word_time_offsets and not can.word_times,
        "speech_contexts": any(hint.phrases for hint in hints) and not can.hotwords,
        "speech_contexts.boost below 0": any(hint.boost < 0 for hint in hints),
        # Riva's clients write "unset" as -1 or 0.
        **{
            f"endpointing_config.{f.name}": v > 0
            for f, v in endpointing
            if f.name != "stop_history"
        },
    }
    return [name for name, is_set in asked.items() if is_set]


def can_tag_speakers(can: Capabilities) -> bool:
    """Riva has a place for a speaker only on a word."""
    return can.speakers and can.word_times


def in_stream(request: asr.StreamingRecognizeRequest) -> list[str]:
    return ["runtime_config other than force_eou"] * bool({*request.runtime_config} - {"force_eou"})


def in_synthesis(request: tts.SynthesizeSpeechRequest) -> list[str]:
    prompt = request.zero_shot_data
    asked = {
        "custom_dictionary": request.custom_dictionary,
        "custom_configuration": request.custom_configuration,
        "zero_shot_data.quality": prompt.audio_prompt and prompt.quality,
    }
    return [name for name, is_set in asked.items() if is_set]


def report(record: Record, options: Iterable[str]) -> None:
    for option in options:
        record.notice(f"Riva's {option} is not supported, and had no effect")
