"""What the compressed outputs have in common.

FFmpeg encodes, and the writers frame its packets themselves: its Ogg muxer always holds a page
back, and its MP3 muxer doesn't tell a stream's listener about the encoder's delay.
"""

from abc import ABC, abstractmethod

import av
import numpy as np

from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.media.formats import Samples, to_pcm16


class Writer(ABC):
    """Turns samples into packets of `frame_samples` each, and packets into a file."""

    # How many samples a decoder discards before the first real one.
    delay_samples = 0
    # The least number of packets that makes a file which decoders will open.
    min_packets = 0

    def __init__(self, codec: str, format: AudioFormat, options: dict[str, str]) -> None:
        context = av.CodecContext.create(codec, "w")
        assert isinstance(context, av.AudioCodecContext)
        context.sample_rate = format.sample_rate_hz
        context.layout = "mono" if format.channels == 1 else "stereo"
        context.format = {"libmp3lame": "s16p", "aac": "fltp"}.get(codec, "s16")
        context.thread_count = 1
        context.options = options
        context.open()
        self._codec = context
        self._format = format
        self._samples_in = 0
        self.frame_samples = context.frame_size

    def encode(self, samples: Samples) -> list[bytes]:
        """Takes (frames, channels), and returns the packets that are now complete."""
        if not len(samples):
            return []
        pcm = np.frombuffer(to_pcm16(samples), "<i2")
        frame = av.AudioFrame.from_ndarray(pcm[None], format="s16", layout=self._codec.layout.name)
        frame.sample_rate = self._format.sample_rate_hz
        frame.pts = self._samples_in
        self._samples_in += len(samples)
        return [bytes(packet) for packet in self._codec.encode(frame)]

    def flush(self) -> list[bytes]:
        """Ends the input, and returns the remaining packets."""
        return [bytes(packet) for packet in self._codec.encode(None) if packet.size]

    @abstractmethod
    def header(self, total_samples: int | None) -> bytes:
        """The start of the file. Given a length, it comes after every call of `body`."""

    @abstractmethod
    def body(self, packets: list[bytes], total_samples: int | None) -> bytes:
        """The next packets as bytes of the file. The last of them come with the file's length."""
