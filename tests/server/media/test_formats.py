import numpy as np
import pytest

from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.errors import CallError, Reason
from antiphon_server.media.formats import check_input_format, output_format, to_pcm16
from tests.server.media.signals import audio_format


def test_output_defaults_to_mono_pcm_at_the_models_rate():
    assert output_format(AudioFormat(), 22_050) == audio_format("PCM_S16LE", 22_050, 1)


@pytest.mark.parametrize(
    ("encoding", "model_hz", "chosen_hz"),
    [
        ("MULAW", 22_050, 8000),
        ("ALAW", 24_000, 8000),
        ("OGG_OPUS", 22_050, 24_000),
        ("OGG_OPUS", 24_000, 24_000),
        ("OGG_OPUS", 32_000, 48_000),
        ("MP3", 22_050, 22_050),
        ("MP3", 40_000, 44_100),
        ("MP3", 96_000, 48_000),
        ("WAV", 96_000, 48_000),
    ],
)
def test_an_unset_rate_is_the_nearest_that_the_encoding_carries(encoding, model_hz, chosen_hz):
    assert output_format(audio_format(encoding), model_hz).sample_rate_hz == chosen_hz


def test_a_full_request_is_kept():
    requested = audio_format("MULAW", 16_000, 2)
    assert output_format(requested, 22_050) == requested


@pytest.mark.parametrize(
    ("requested", "words"),
    [
        (audio_format("WAV", 7999), "sample_rate_hz.*8000 to 48000"),
        (audio_format("WAV", 48_001), "sample_rate_hz"),
        (audio_format("WAV", -8000), "sample_rate_hz"),
        (audio_format("WAV", 0, 3), "channels"),
        (audio_format("OGG_OPUS", 22_050), "OGG_OPUS can't carry.*24000"),
        (audio_format("MP3", 9000), "MP3 can't carry"),
        (AudioFormat(encoding=99), "encoding is 99.*FLAC"),
    ],
)
def test_an_impossible_output_names_the_field_and_the_choices(requested, words):
    with pytest.raises(CallError, match=words) as refusal:
        output_format(requested, 22_050)
    assert refusal.value.reason is Reason.INVALID_CONFIG


@pytest.mark.parametrize(
    ("format", "field"),
    [
        (audio_format("PCM_S16LE", 16), "sample_rate_hz"),
        (audio_format("PCM_S16LE", 2**31 - 1), "sample_rate_hz"),
        (audio_format("MULAW", 0, -1), "channels"),
        (audio_format("MULAW", 0, 1000), "channels"),
        (AudioFormat(encoding=99), "encoding"),
    ],
)
def test_an_impossible_input_is_refused_before_any_audio(format, field):
    with pytest.raises(CallError, match=f"format.{field}") as refusal:
        check_input_format(format)
    assert refusal.value.reason is Reason.INVALID_CONFIG


def test_pcm16_rounds_to_nearest_and_clips():
    steps = [0.4, 0.6, -0.6, 32_767.6, 32_768, -32_768, 1e9, -np.inf, np.nan]
    pcm = np.frombuffer(to_pcm16(np.float32(steps) / 32_768), "<i2")
    assert pcm.tolist() == [0, 1, -1, 32_767, 32_767, -32_768, 32_767, -32_768, 0]


def test_pcm16_interleaves_whatever_the_memory_order():
    planar = np.float32([[1, 2, 3], [4, 5, 6]]) / 32_768
    assert np.frombuffer(to_pcm16(planar.T), "<i2").tolist() == [1, 4, 2, 5, 3, 6]
