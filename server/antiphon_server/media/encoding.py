"""Samples to the bytes of an output format. Call it on a thread, one call at a time."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from antiphon.v1 import common_pb2 as pb
from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.media import g711
from antiphon_server.media.formats import Samples, clipped, to_pcm16
from antiphon_server.media.writers.aac import AacWriter
from antiphon_server.media.writers.codec import Writer
from antiphon_server.media.writers.flac import FlacWriter
from antiphon_server.media.writers.mp3 import Mp3Writer
from antiphon_server.media.writers.opus import OpusWriter

_RAW: dict[int, Callable[[Samples], bytes]] = {
    pb.AUDIO_ENCODING_PCM_S16LE: to_pcm16,
    pb.AUDIO_ENCODING_PCM_F32LE: lambda samples: clipped(samples).astype("<f4").tobytes(),
    pb.AUDIO_ENCODING_MULAW: partial(g711.compress, law="pcm_mulaw"),
    pb.AUDIO_ENCODING_ALAW: partial(g711.compress, law="pcm_alaw"),
}


class Encoder(ABC):
    """Everything that its methods return, joined, is one valid file.

    A stream's header goes out with its first audio. Otherwise the header gives true lengths, so
    the whole file comes from `finish`.
    """

    def __init__(self, format: AudioFormat, *, streaming: bool) -> None:
        self._format = format
        self._streaming = streaming
        self._held: list[bytes] = []
        self._samples = 0
        self._size_bytes = 0

    @property
    def size_bytes(self) -> int:
        """The size of the output so far, whether it has been returned or is held."""
        return self._size_bytes

    def encode(self, samples: Samples) -> bytes:
        """Takes mono samples at the output rate."""
        self._samples += len(samples)
        return self._emit(self._body(samples[:, None].repeat(self._format.channels, axis=1)))

    def drain(self) -> tuple[bytes, int]:
        """The bytes that let a decoder play all audio so far, and the samples of silence added."""
        return b"", 0

    def finish(self) -> bytes:
        """Ends the file."""
        last = self._last_body()
        if self._streaming and self._size_bytes:
            return self._emit(last)
        file = b"".join(
            [self._header(None if self._streaming else self._samples), *self._held, last]
        )
        self._held.clear()
        self._size_bytes = len(file)
        return file

    def _emit(self, body: bytes) -> bytes:
        if body and not self._size_bytes:
            header = self._header(None)
            self._size_bytes = len(header)
        else:
            header = b""
        self._size_bytes += len(body)
        if self._streaming:
            return header + body
        self._held.append(body)
        return b""

    @abstractmethod
    def _body(self, samples: Samples) -> bytes:
        """Takes (frames, channels)."""

    def _header(self, total_samples: int | None) -> bytes:
        return b""

    def _last_body(self) -> bytes:
        return b""


class _RawEncoder(Encoder):
    def _body(self, samples: Samples) -> bytes:
        return _RAW[self._format.encoding](samples)


class _WavEncoder(Encoder):
    _UNKNOWN_SIZE = 0xFFFFFFFF  # by convention: read to the end of the input

    def _body(self, samples: Samples) -> bytes:
        return to_pcm16(samples)

    def _header(self, total_samples: int | None) -> bytes:
        channels, rate_hz = self._format.channels, self._format.sample_rate_hz
        frame_bytes = 2 * channels
        size = self._UNKNOWN_SIZE if total_samples is None else total_samples * frame_bytes
        fmt = struct.pack("<HHIIHH", 1, channels, rate_hz, rate_hz * frame_bytes, frame_bytes, 16)
        chunks = b"WAVEfmt " + self._size(len(fmt)) + fmt + b"data" + self._size(size)
        return b"RIFF" + self._size(len(chunks) + size) + chunks

    def _size(self, size: int) -> bytes:
        return min(size, self._UNKNOWN_SIZE).to_bytes(4, "little")


class _CodecEncoder(Encoder):
    def __init__(self, format: AudioFormat, writer: Writer, *, streaming: bool) -> None:
        super().__init__(format, streaming=streaming)
        self._writer = writer
        self._packets = 0
        self._drained_samples = 0

    def drain(self) -> tuple[bytes, int]:
        start = self._samples
        if start == self._drained_samples:
            return b"", 0  # the codec holds only the last drain's silence
        frame_samples = self._writer.frame_samples
        needed = self._packets_for(start)
        data = b""
        while self._packets < needed:
            data += self.encode(np.zeros(frame_samples - self._samples % frame_samples, np.float32))
        self._drained_samples = self._samples
        return data, self._samples - start

    def _body(self, samples: Samples) -> bytes:
        packets = self._writer.encode(samples)
        self._packets += len(packets)
        return self._writer.body(packets, None)

    def _header(self, total_samples: int | None) -> bytes:
        return self._writer.header(total_samples)

    def _last_body(self) -> bytes:
        missing = max(self._packets_for(self._samples), self._writer.min_packets) - self._packets
        if self._writer.min_packets and not self._samples:
            # A codec that has had no input gives no packets.
            self._writer.encode(np.zeros((1, self._format.channels), np.float32))
        # Packets past the last sample hold only padding.
        return self._writer.body(self._writer.flush()[:missing], self._samples)

    def _packets_for(self, samples: int) -> int:
        """How many packets a decoder needs to play this many samples."""
        return -(-(samples + self._writer.delay_samples) // self._writer.frame_samples)


def open_encoder(format: AudioFormat, *, streaming: bool) -> Encoder:
    """An encoder for a format that `output_format` returned."""
    writer: Writer
    match format.encoding:
        case pb.AUDIO_ENCODING_WAV:
            return _WavEncoder(format, streaming=streaming)
        case pb.AUDIO_ENCODING_FLAC:
            writer = FlacWriter(format, streaming=streaming)
        case pb.AUDIO_ENCODING_MP3:
            writer = Mp3Writer(format, streaming=streaming)
        case pb.AUDIO_ENCODING_OGG_OPUS:
            writer = OpusWriter(format)
        case pb.AUDIO_ENCODING_AAC:
            writer = AacWriter(format)
        case _:
            return _RawEncoder(format, streaming=streaming)
    return _CodecEncoder(format, writer, streaming=streaming)
