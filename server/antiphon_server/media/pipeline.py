"""From a reader's blocks to what a call is given. The coordinator and a decoder run the same."""

from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.conversion import Converter
from antiphon_server.media.formats import Samples
from antiphon_server.media.readers.source import Block

_HELD_S = 1
_BLOCK_FRAMES = 32 * 1024  # one packet of PCM can last minutes


class Skip(NamedTuple):
    """Time that is left out of the audio. See `Clock`."""

    position_ms: float
    length_ms: float


Output: TypeAlias = Samples | Skip | str  # a string is a notice for the caller


@dataclass(frozen=True)
class Order:
    """What is wanted of an input."""

    rate_hz: int
    separate_channels: bool = False
    track: int | None = None
    measure_to_s: float | None = None
    """If set, no audio is given. It is counted, and past this length is `LIMIT_EXCEEDED`."""


class Pipeline:
    """Holds what it is given until that is taken."""

    def __init__(self, order: Order) -> None:
        self._longest_s = order.measure_to_s
        self._measured_s = self._taken_s = Fraction(0)
        self._news: list[Output] = []
        self.notify = self._news.append
        news = self._news  # so that nothing refers back to this object, which would delay its end
        self._converter = Converter(
            order.rate_hz,
            separate_channels=order.separate_channels,
            skip=lambda position_ms, length_ms: news.append(Skip(position_ms, length_ms)),
            notify=self.notify,
        )

    def add(self, block: Block) -> list[Output]:
        """Whatever is due, once it holds a second of audio."""
        if self._longest_s is not None:
            return self._measure(block, self._longest_s)
        due: list[Output] = []
        for start in range(0, len(block.samples) or 1, _BLOCK_FRAMES):
            samples = block.samples[start : start + _BLOCK_FRAMES]
            self._converter.add(Block(samples, block.rate_hz, 0 if start else block.skipped_s))
            if self._converter.held_seconds >= _HELD_S:
                due += self.take()
        return due

    def take(self, *, drain: bool = False) -> list[Output]:
        """All that it holds, less a few milliseconds in the resampler unless that is drained."""
        if drain:
            self._converter.drain()
        samples = self._converter.take()
        outputs = [*self._news, samples] if len(samples) else [*self._news]
        self._news.clear()
        return outputs

    def _measure(self, block: Block, longest_s: float) -> list[Output]:
        self._measured_s += Fraction(len(block.samples), block.rate_hz)
        if self._measured_s > longest_s:
            raise CallError(Reason.LIMIT_EXCEEDED, f"the audio is over {longest_s:g} s long")
        if self._measured_s < self._taken_s + _HELD_S:
            return []
        self._taken_s = self._measured_s
        return [np.empty((0, 1), np.float32)]  # a sign of life
