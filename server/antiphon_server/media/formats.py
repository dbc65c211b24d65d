"""Which audio formats a call may ask for, and what their defaults are."""

import numpy as np
from numpy.typing import NDArray

from antiphon.v1 import common_pb2 as pb
from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.errors import CallError, Reason

Samples = NDArray[np.float32]  # (frames,) or (frames, channels); full scale is -1 to 1

G711_ENCODINGS = (pb.AUDIO_ENCODING_MULAW, pb.AUDIO_ENCODING_ALAW)
G711_RATE_HZ = 8000
OUTPUT_RATES_HZ = range(8000, 48_000 + 1)
# The floor bounds how much audio a byte can stand for; the ceiling is the top studio rate.
INPUT_RATES_HZ = range(4000, 384_000 + 1)
MAX_INPUT_CHANNELS = 32  # a large microphone array

_CODEC_RATES_HZ = {
    pb.AUDIO_ENCODING_MP3: (8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000),
    pb.AUDIO_ENCODING_OGG_OPUS: (8000, 12_000, 16_000, 24_000, 48_000),
    pb.AUDIO_ENCODING_AAC: (8000, 11_025, 12_000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000),
}


def output_format(requested: AudioFormat, model_rate_hz: int) -> AudioFormat:
    """The format that will be sent: the request, checked, with its defaults filled in."""
    _check_encoding(requested)
    _check_field("sample_rate_hz", requested.sample_rate_hz, OUTPUT_RATES_HZ)
    _check_field("channels", requested.channels, range(1, 3))
    encoding = requested.encoding or pb.AUDIO_ENCODING_PCM_S16LE
    carried = _CODEC_RATES_HZ.get(encoding, OUTPUT_RATES_HZ)
    rate_hz = requested.sample_rate_hz
    if not rate_hz:
        natural_hz = G711_RATE_HZ if encoding in G711_ENCODINGS else model_rate_hz
        if natural_hz in carried:
            rate_hz = natural_hz
        else:
            rate_hz = next((hz for hz in carried if hz > natural_hz), carried[-1])
    elif rate_hz not in carried:
        raise CallError(
            Reason.INVALID_CONFIG,
            f"format.sample_rate_hz is {rate_hz}, which {encoding_name(encoding)} can't carry; "
            f"use one of {', '.join(map(str, carried))}, or leave it unset",
        )
    return AudioFormat(encoding=encoding, sample_rate_hz=rate_hz, channels=requested.channels or 1)


def check_input_format(format: AudioFormat) -> None:
    """Refuses what no audio could make right. A missing rate may yet come from a WAV header."""
    _check_encoding(format)
    _check_field("sample_rate_hz", format.sample_rate_hz, INPUT_RATES_HZ)
    _check_field("channels", format.channels, range(1, MAX_INPUT_CHANNELS + 1))


def to_pcm16(samples: Samples) -> bytes:
    """Little-endian 16-bit samples, rounded to nearest and clipped. Channels are interleaved."""
    return np.rint(clipped(samples) * 32768).clip(max=32767).astype("<i2").tobytes()


def clipped(samples: Samples) -> Samples:
    """The samples within full scale, and silence for any NaN."""
    result: Samples = samples.clip(-1, 1)
    result[np.isnan(result)] = 0
    return result


def encoding_name(encoding: pb.AudioEncoding.ValueType) -> str:
    return pb.AudioEncoding.Name(encoding).removeprefix("AUDIO_ENCODING_")


def _check_encoding(format: AudioFormat) -> None:
    known = pb.AudioEncoding.values()
    if format.encoding not in known:
        names = ", ".join(encoding_name(value) for value in known if value)
        raise CallError(
            Reason.INVALID_CONFIG,
            f"format.encoding is {format.encoding}, which is unknown; use one of {names}",
        )


def _check_field(name: str, value: int, allowed: range) -> None:
    if value and value not in allowed:
        raise CallError(
            Reason.INVALID_CONFIG,
            f"format.{name} is {value}; use a value from {allowed[0]} to {allowed[-1]}",
        )
