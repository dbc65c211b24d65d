"""Graphs that take a signal in pieces, and give what they would have given for all of it.

Each layer that looks back has an input `past_N`, zeros at first, and an output `present_N` to feed
back. A signal is (streams * time, channels), which makes every convolution a product with a weight
that ONNX Runtime has packed in advance.
"""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.backends.onnx.graph import Graph
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.backends.onnx.spectral import spectral_filter
from antiphon_workers.models import Floats
from antiphon_workers.models.tensors import Tensors

Past: TypeAlias = Sequence[Floats]
"""What one graph remembers of one stream. It is never changed, so streams may share one."""

_END = np.iinfo(np.int64).max


class CausalGraph(Graph):
    def __init__(self, path: Path, tensors: Tensors) -> None:
        super().__init__(path)
        self.tensors = tensors
        self._states = itertools.count()

    def state(self, *shape: int) -> tuple[str, str]:
        """Declare a past and a present, with this shape for each stream."""
        number = next(self._states)
        return self.input(f"past_{number}", ["streams", *shape]), self.output(f"present_{number}")

    def dense(self, x: str, name: str) -> str:
        return self.linear(x, self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"])

    def add_scaled(self, x: str, branch: str, scale: str) -> str:
        return self.op("Add", x, self.op("Mul", branch, self.tensors[scale]))

    def convolve(self, x: str, name: str, dilation: int = 1, spectral_frame: int = 0) -> str:
        """Through Fourier transforms, if `spectral_frame` gives the samples in a frame."""
        weight = self.tensors[f"{name}.conv.weight"].transpose(0, 2, 1)  # (outputs, taps, inputs)
        bias = self.tensors[f"{name}.conv.bias"]
        if not spectral_frame:
            return self.filter(x, weight, bias, dilation)
        _, taps, inputs = weight.shape
        x = self._recall(x, (taps - 1) * dilation, inputs)
        return self.op("Add", spectral_filter(self, x, weight, dilation, spectral_frame), bias)

    def filter(self, x: str, weight: Floats, bias: Floats, dilation: int = 1) -> str:
        """A convolution with a weight of (outputs, taps, inputs)."""
        outputs, taps, inputs = weight.shape
        if taps > 1:
            x = self.op("Flatten", self.windows(x, taps, inputs, dilation))
        return self.linear(x, weight.reshape(outputs, -1), bias)

    def windows(self, x: str, taps: int, channels: int, dilation: int = 1) -> str:
        """(streams * time, taps, channels): what each step's kernel covers, oldest first."""
        op, reach = self.op, (taps - 1) * dilation
        x = self._recall(x, reach, channels)
        steps = op("Range", 0, op("Sub", op("Gather", op("Shape", x), 1), reach), 1)
        rows = op("Add", op("Unsqueeze", steps, [1]), np.arange(taps) * dilation)
        return op("Reshape", op("Gather", x, rows, axis=1), [-1, taps, channels])

    def total(self, x: str, terms: int) -> str:
        """Sum (rows, terms, channels) over its terms. ReduceSum's order varies with the rows."""
        return self.op("Flatten", self.op("Sum", *self.split(x, [1] * terms, axis=1)))

    def _recall(self, x: str, steps: int, channels: int) -> str:
        """(streams, steps + time, channels): `x` after the steps that came before it."""
        op, (past, present) = self.op, self.state(steps, channels)
        by_stream = op("Concat", op("Shape", past, end=1), [-1, channels], axis=0)
        joined = op("Concat", past, op("Reshape", x, by_stream), axis=1)
        op("Slice", joined, [-steps], [_END], [1], into=[present])
        return joined


class CausalNetwork:
    """Runs what a `CausalGraph` wrote. Several threads may call it at once."""

    def __init__(self, path: Path, threads: int) -> None:
        self._session = open_session(path, threads)
        pasts = [each for each in self._session.get_inputs() if each.name.startswith("past_")]
        self._names = [each.name for each in pasts]
        self.silence: Past = [np.zeros((1, *each.shape[1:]), np.float32) for each in pasts]
        """A new stream's past."""

    def __call__(
        self, inputs: Mapping[str, NDArray[Any]], pasts: Sequence[Past]
    ) -> tuple[Floats, list[Past]]:
        """The result for all the streams, and each one's new past."""
        joined = pasts[0] if len(pasts) == 1 else map(np.concatenate, zip(*pasts, strict=True))
        feed = {**inputs, **dict(zip(self._names, joined, strict=True))}
        *presents, result = self._session.run(None, feed)
        return result, [[each[row : row + 1] for each in presents] for row in range(len(pasts))]
