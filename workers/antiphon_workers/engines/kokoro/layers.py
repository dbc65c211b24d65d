"""What the generator is made of. Each layer can compute any stretch of its output by itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from antiphon_workers.engines.kokoro.arithmetic import Filter
from antiphon_workers.models import Floats

_EPSILON = 1e-5
# About the spread of the numbers in a voice.
_STYLE_SPREAD = 0.2


class Scaling(NamedTuple):
    """A norm, once the statistics of its input and the voice's style are folded into it."""

    scale: Floats
    shift: Floats


@dataclass(frozen=True)
class Norm:
    """Normalises each channel over the sentence, and then scales and shifts it by the style."""

    weight: Floats
    bias: Floats
    alpha: Floats
    """The frequency of the `snake` that follows, by which the result is multiplied."""

    def ranges(self) -> Floats:
        """About how far each channel reaches after the `snake`, in no voice in particular."""
        sways = _STYLE_SPREAD * np.linalg.norm(self.weight, axis=1).reshape(2, -1)
        gain, shift = np.abs(self.bias.reshape(2, -1) + np.array([[1], [0]], np.float32)) + sways
        reach: Floats = np.abs(self.alpha) * (4 * gain + shift)  # at four standard deviations
        return reach + np.minimum(reach**2, 1) + np.float32(1e-6)

    def folded(self, moments: np.ndarray, style: Floats) -> Scaling:
        """`moments` holds each channel's mean, and then its mean square."""
        mean, square = moments
        gain, shift = (np.einsum("oi,i->o", self.weight, style) + self.bias).reshape(2, -1)
        scale = (1 + gain) / np.sqrt(np.maximum(square - mean**2, 0) + _EPSILON)
        folded = self.alpha * np.stack([scale, shift - scale * mean])
        return Scaling(*folded.astype(np.float32))


def snake(x: Floats, scaling: Scaling, out: Floats) -> None:
    """The makers' `y + sin(alpha y)² / alpha`, times alpha. The next weight divides by that."""
    np.multiply(x, scaling.scale, out=out)
    out += scaling.shift
    ripple = np.sin(out)
    ripple *= ripple
    out += ripple


@dataclass(frozen=True, eq=False, kw_only=True)
class Signal:
    """A value in the network. Its length goes by the sentence's, in frames of 12.5 ms."""

    channels: int
    rows_a_frame: int
    extra_rows: int = 0

    def length(self, frames: int) -> int:
        return frames * self.rows_a_frame + self.extra_rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Layer(Signal):
    """Sums its sources, activates and filters that, and adds a bias and a residual."""

    sources: tuple[Signal, ...]
    norm: Norm | None = None
    """With one, the activation is `snake`."""
    activation: Callable[[Floats], Floats] | None = None
    filter: Filter
    padding: int = 0
    """Rows of zeros before the activated input. There are as many after it as are needed."""
    stride: int = 1
    upsampling: int = 1
    """Each output of the filter is this many rows."""
    trimmed: int = 0
    """Rows that are dropped from the start."""
    mirrored: bool = False
    """The first row is a reflection of the third."""
    bias: Floats | None = None
    residual: Signal | None = None

    def reads(self, start: int, stop: int) -> tuple[int, int]:
        """The rows of the sources that some rows depend on. They may lie beyond the ends."""
        first = (start + self.trimmed) // self.upsampling
        last = (stop - 1 + self.trimmed) // self.upsampling
        offset = -self.padding
        return first * self.stride + offset, last * self.stride + offset + self.filter.span

    def compute(
        self,
        start: int,
        inputs: list[Floats],
        scaling: Scaling | None,
        residual: Floats | None,
        out: Floats,
    ) -> None:
        """Fill `out` with the rows from `start`, given those that they read of each source."""
        low, high = self.reads(start, start + len(out))
        x = np.empty((high - low + -len(out) % self.filter.grain, inputs[0].shape[1]), np.float32)
        begin = max(-low, 0)
        end = begin + len(inputs[0])
        x[:begin] = x[end:] = 0
        total = sum(inputs[1:], inputs[0])
        if scaling:
            snake(total, scaling, x[begin:end])
        else:
            x[begin:end] = self.activation(total) if self.activation else total

        skipped = (start + self.trimmed) % self.upsampling
        y = self.filter(x).reshape(-1, self.channels)[skipped : skipped + len(out)]
        if self.mirrored and start == 0:
            y[0] = y[2]
        if self.bias is not None:
            y += self.bias
        if residual is None:
            out[:] = y
        else:
            np.add(y, residual, out=out)
