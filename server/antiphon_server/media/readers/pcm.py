"""Uncompressed samples, headerless or inside a WAV file."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from antiphon_server.media import g711
from antiphon_server.media.formats import Samples
from antiphon_server.media.readers.source import Block, Reader, Source, cut_off, to_float

_BLOCK_BYTES = 64 * 1024


@dataclass(frozen=True)
class PcmLayout:
    kind: Literal["i", "u", "f"] | g711.Law  # the letters are NumPy's
    sample_bytes: int
    rate_hz: int
    channels: int
    order: Literal["<", ">"] = "<"


def read_pcm(source: Source, layout: PcmLayout, size_bytes: int | None = None) -> Reader:
    """Reads `size_bytes`, or else to the end of the input."""
    frame_bytes = layout.sample_bytes * layout.channels
    left = size_bytes
    while left is None or left >= frame_bytes:
        if not (yield from source.wait(frame_bytes)):
            if left is not None:
                raise cut_off(f"it is {left - len(source)} bytes shorter than its header says")
            if len(source):
                raise cut_off(f"it ends part of the way through a {frame_bytes}-byte sample")
            return
        count = min(len(source), _BLOCK_BYTES, left or _BLOCK_BYTES)
        data = source.take(count - count % frame_bytes)
        if left is not None:
            left -= len(data)
        yield Block(_unpack(data, layout).reshape(-1, layout.channels), layout.rate_hz)


def _unpack(data: bytes, layout: PcmLayout) -> Samples:
    if layout.kind == "pcm_mulaw" or layout.kind == "pcm_alaw":
        return g711.expand(data, layout.kind)
    if layout.sample_bytes == 3:
        # NumPy has no 24-bit integer, so each sample becomes the top of a 32-bit one.
        widened = np.zeros((len(data) // 3, 4), np.uint8)
        top = slice(1, 4) if layout.order == "<" else slice(0, 3)
        widened[:, top] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        return to_float(widened.view(f"{layout.order}i4"))
    return to_float(np.frombuffer(data, f"{layout.order}{layout.kind}{layout.sample_bytes}"))
