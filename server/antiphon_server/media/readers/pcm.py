"""Uncompressed samples, headerless or inside a WAV file."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from antiphon_server.media import g711
from antiphon_server.media.formats import Samples
from antiphon_server.media.readers.source import (
    Block,
    CutOffError,
    Reader,
    Source,
    Waiting,
    to_float,
)

_BLOCK_BYTES = 64 * 1024


@dataclass(frozen=True)
class PcmLayout:
    # The letters are NumPy's. "i24" is 24 bits in 4 bytes, at an end that the samples must show.
    kind: Literal["i", "u", "f", "i24", "low24"] | g711.Law
    sample_bytes: int
    rate_hz: int
    channels: int
    order: Literal["<", ">"] = "<"


def read_pcm(source: Source, layout: PcmLayout, size_bytes: int | None = None) -> Reader:
    """Reads `size_bytes`, or else to the end of the input."""
    frame_bytes = layout.sample_bytes * layout.channels
    left = size_bytes
    unsettled_bytes = 0  # looked at, with no sign of where an "i24" sample lies
    while left is None or left >= frame_bytes:
        if not (yield from source.wait(frame_bytes)):
            if left is not None:
                raise CutOffError(f"it is {left - len(source)} bytes shorter than its header says")
            if len(source):
                raise CutOffError(f"it ends part of the way through a {frame_bytes}-byte sample")
            return
        count = min(len(source), _BLOCK_BYTES, left or _BLOCK_BYTES)
        if layout.kind == "i24" and not unsettled_bytes:
            window_bytes = min(layout.rate_hz, 48_000) * frame_bytes  # about a second
            unsettled_bytes = min(window_bytes, left or window_bytes)
            layout = yield from _settle_24_bits(source, layout, unsettled_bytes)
        if layout.kind == "i24":
            count = min(count, unsettled_bytes)
            unsettled_bytes -= count - count % frame_bytes
        data = source.take(count - count % frame_bytes)
        if left is not None:
            left -= len(data)
        yield Block(_unpack(data, layout).reshape(-1, layout.channels), layout.rate_hz)


def _settle_24_bits(source: Source, layout: PcmLayout, window_bytes: int) -> Waiting[PcmLayout]:
    """The standard puts 24 bits at the top of 4 bytes, and ALSA's recorder at the bottom.

    The header is the same for both, so the first sample that only one could have written decides.
    """
    seen = 0
    while seen + 4 <= window_bytes and (yield from source.wait(seen + 4)):
        data = source.look(min(window_bytes, len(source)) // 4 * 4 - seen, after=seen)
        words = np.frombuffer(data, f"{layout.order}i4")
        is_low, is_high = words & 0xFF != 0, (words < -(1 << 23)) | (words >= 1 << 24)
        if len(telling := np.flatnonzero(is_low | is_high)):
            return replace(layout, kind="i" if is_high[telling[0]] else "low24")
        seen += len(data)
    return layout


def _unpack(data: bytes, layout: PcmLayout) -> Samples:
    if layout.kind == "pcm_mulaw" or layout.kind == "pcm_alaw":
        return g711.expand(data, layout.kind)
    if layout.kind in ("i24", "low24"):
        return to_float(np.frombuffer(data, f"{layout.order}i4") << 8)
    if layout.sample_bytes == 3:
        # NumPy has no 24-bit integer, so each sample becomes the top of a 32-bit one.
        widened = np.zeros((len(data) // 3, 4), np.uint8)
        top = slice(1, 4) if layout.order == "<" else slice(0, 3)
        widened[:, top] = np.frombuffer(data, np.uint8).reshape(-1, 3)
        return to_float(widened.view(f"{layout.order}i4"))
    return to_float(np.frombuffer(data, f"{layout.order}{layout.kind}{layout.sample_bytes}"))
