"""G.711 mu-law and A-law, as tables. Each has only 256 codes, so FFmpeg is asked just once."""

from functools import cache
from typing import Literal

import av
import numpy as np
from numpy.typing import NDArray

from antiphon_server.media.formats import G711_RATE_HZ, Samples, to_pcm16

Law = Literal["pcm_mulaw", "pcm_alaw"]


def expand(data: bytes, law: Law) -> Samples:
    return _levels(law).take(np.frombuffer(data, np.uint8))


def compress(samples: Samples, law: Law) -> bytes:
    return _codes(law).take(np.frombuffer(to_pcm16(samples), "<u2")).tobytes()


@cache
def _levels(law: Law) -> Samples:
    [frame] = _codec(law, "r").decode(av.Packet(bytes(range(256))))
    return frame.to_ndarray().reshape(-1).astype(np.float32) / np.float32(32768)


@cache
def _codes(law: Law) -> NDArray[np.uint8]:
    """The code for each 16-bit sample, indexed by that sample's bits."""
    every_sample = np.arange(65536, dtype=np.uint16).view(np.int16)
    frame = av.AudioFrame.from_ndarray(every_sample[None], format="s16", layout="mono")
    frame.sample_rate = G711_RATE_HZ
    [packet] = _codec(law, "w").encode(frame)
    return np.frombuffer(bytes(packet), np.uint8)


def _codec(law: Law, mode: Literal["r", "w"]) -> av.AudioCodecContext:
    codec = av.CodecContext.create(law, mode)
    assert isinstance(codec, av.AudioCodecContext)
    codec.sample_rate = G711_RATE_HZ
    codec.layout = "mono"
    codec.format = "s16"
    return codec
