"""Audio for the media tests, and FFmpeg as the other party that writes and reads files."""

import io
import tempfile
from functools import cache
from itertools import pairwise

import av
import numpy as np

from antiphon.v1.common_pb2 import AudioEncoding, AudioFormat
from antiphon_server.media.decoding import Input, decode_file
from antiphon_server.media.pipeline import Order

DETECT = AudioFormat()


def audio_format(encoding, rate_hz=0, channels=0):
    value = AudioEncoding.Value(f"AUDIO_ENCODING_{encoding}")
    return AudioFormat(encoding=value, sample_rate_hz=rate_hz, channels=channels)


def tone(hz, seconds, rate_hz):
    times = np.arange(round(seconds * rate_hz)) / rate_hz
    return (0.5 * np.sin(2 * np.pi * hz * times)).astype(np.float32)


def sweep(seconds, rate_hz):
    """From 200 to 1000 Hz: unlike a tone, it matches itself at only one alignment."""
    times = np.arange(round(seconds * rate_hz)) / rate_hz
    return (0.5 * np.sin(2 * np.pi * (200 + 400 * times / seconds) * times)).astype(np.float32)


def error_db(actual, expected):
    """The power of the difference, relative to the expected signal's."""
    return 10 * np.log10(np.mean((actual - expected) ** 2) / np.mean(expected**2) + 1e-30)


def pieces(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


def cut_at(data, points):
    edges = [0, *sorted(points), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


class _Pipe:
    """An output that can't seek, so that a muxer writes what it would when live."""

    def __init__(self, file):
        self.write = file.write


def ffmpeg_file(samples, rate_hz, container, codec, *, live=False, options=None):
    samples = samples.reshape(len(samples), -1)
    layout = f"{samples.shape[1]}c"
    # A named file, because moving an index to the front opens it a second time.
    with tempfile.NamedTemporaryFile() as file:
        with av.open(_Pipe(file) if live else file.name, "w", container, options or {}) as output:
            stream = output.add_stream(codec, rate_hz, layout=layout)
            if codec.startswith("wma"):
                stream.bit_rate = 64_000  # it has no default
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="flt", layout=layout)
            frame.sample_rate = rate_hz
            frame.pts = 0
            output.mux(stream.encode(frame))
            output.mux(stream.encode(None))
        file.seek(0)
        return file.read()


FILES = {
    "pcm.wav": (44_100, "wav", "pcm_s16le", {}),
    "adpcm.wav": (16_000, "wav", "adpcm_ima_wav", {}),
    "live.wav": (8000, "wav", "pcm_s16le", {}),
    "pcm.aiff": (22_050, "aiff", "pcm_s16be", {}),
    "plain.flac": (44_100, "flac", "flac", {}),
    "live.flac": (16_000, "flac", "flac", {}),
    "plain.mp3": (44_100, "mp3", "libmp3lame", {}),
    "live.mp3": (16_000, "mp3", "libmp3lame", {}),
    "opus.ogg": (48_000, "ogg", "libopus", {"page_duration": "100000"}),
    "flac.ogg": (16_000, "ogg", "flac", {}),
    "opus.webm": (48_000, "webm", "libopus", {}),
    "live.webm": (48_000, "webm", "libopus", {"live": "1"}),
    "aac.m4a": (44_100, "ipod", "aac", {"movflags": "faststart"}),
    "live.m4a": (48_000, "mp4", "aac", {"movflags": "empty_moov", "frag_duration": "200000"}),
    "live.aac": (16_000, "adts", "aac", {}),
    "live.ac3": (44_100, "ac3", "ac3", {}),
    "pcm.caf": (16_000, "caf", "pcm_s16le", {}),
    "pcm.au": (8000, "au", "pcm_s16be", {}),
}


@cache
def sample_file(name):
    """One second of `sweep`. The live ones are written as if to a pipe, with no length."""
    rate_hz, container, codec, options = FILES[name]
    live = name.startswith("live")
    return ffmpeg_file(sweep(1, rate_hz), rate_hz, container, codec, live=live, options=options)


def ffmpeg_samples(data, format):
    """(frames, channels) at the format's rate."""
    name = AudioEncoding.Name(format.encoding).removeprefix("AUDIO_ENCODING_")
    raw = {"PCM_S16LE": "s16le", "PCM_F32LE": "f32le", "MULAW": "mulaw", "ALAW": "alaw"}.get(name)
    options = {"sample_rate": str(format.sample_rate_hz), "ch_layout": f"{format.channels}c"}
    resampler = av.AudioResampler("flt", rate=format.sample_rate_hz)
    with av.open(io.BytesIO(data), "r", raw, options if raw else {}) as container:
        frames = [*container.decode(audio=0), None]
    parts = [part.to_ndarray()[0] for frame in frames for part in resampler.resample(frame)]
    return np.concatenate([np.empty(0, np.float32), *parts]).reshape(-1, format.channels)


def joined(blocks):
    return np.concatenate(blocks) if blocks else np.empty((0, 1), np.float32)


async def collect(blocks):
    return [block async for block in blocks]


async def decode_whole(data, format=DETECT, *, rate_hz=16_000, separate_channels=False):
    blocks = decode_file(data, format, Order(rate_hz, separate_channels))
    return joined(await collect(blocks))


async def decode_stream(parts, format=DETECT, *, rate_hz=16_000, separate_channels=False):
    blocks = []
    with Input(format, Order(rate_hz, separate_channels)) as decoder:
        for part in parts:
            blocks += await collect(decoder.feed(part))
        blocks += await collect(decoder.finish())
    return joined(blocks)
