"""The generator's products. Signals have the shape (time, channels).

NumPy's sine is three times as fast as ONNX Runtime's, and ONNX Runtime's matrix products are half
as fast again as NumPy's, so each does its own share. All layers work in the same scratch memory,
which stays in the processor's cache. They run on the thread that calls them, and several threads
may call at once.
"""

from typing import Protocol

import numpy as np

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.backends.onnx.int8 import session_settings
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.backends.onnx.spectral import transforms
from antiphon_workers.models import Floats


class Arithmetic:
    """Float products, whose weights are inputs."""

    def __init__(self) -> None:
        self._spectral = open_session(_spectral_graph(), 1)
        self._product = open_session(_product_graph(), 1)

    def spectral(self, **inputs: np.ndarray) -> Floats:
        result: Floats = self._spectral.run(None, inputs)[0]
        return result

    def product(self, a: Floats, b: Floats) -> Floats:
        result: Floats = self._product.run(None, {"a": a, "b": b})[0]
        return result


class Filter(Protocol):
    """A convolution, wherever its whole kernel fits."""

    span: int
    """The input rows from an output's first tap to its last."""
    grain: int
    """It makes a multiple of this many outputs."""

    def __call__(self, x: Floats) -> Floats:
        """The outputs in order of time, in any shape."""


class SpectralFilter:
    """See `backends.onnx.spectral`. The weight has the shape (outputs, inputs, taps)."""

    def __init__(self, arithmetic: Arithmetic, weight: Floats, dilation: int, tile: int) -> None:
        self._outputs, self._inputs, taps = weight.shape
        self._analysis, kernel, synthesis = transforms(taps, tile)
        spectra = arithmetic.product(kernel, weight.T.reshape(taps, -1))
        self._kernel = spectra.reshape(-1, self._inputs, self._outputs)
        self._synthesis = np.ascontiguousarray(synthesis)
        self._arithmetic, self._dilation = arithmetic, dilation
        self._taps = np.arange(tile)[:, None]
        self._shape = np.array([len(kernel), -1, self._inputs])
        self.span = (taps - 1) * dilation + 1
        self.grain = len(synthesis) * dilation

    def __call__(self, x: Floats) -> Floats:
        # A tile takes every `dilation`th row. With that many rows side by side, it takes each one.
        x = x.reshape(-1, self._dilation * self._inputs)
        stride = len(self._synthesis)
        starts = np.arange(0, len(x) - len(self._taps) + 1, stride)
        y = self._arithmetic.spectral(
            x=x,
            rows=self._taps + starts,
            analysis=self._analysis,
            shape=self._shape,
            kernel=self._kernel,
            synthesis=self._synthesis,
        )
        return y.reshape(stride, len(starts), -1).swapaxes(0, 1)


class Int8Filter:
    """The weight has the shape (outputs, inputs, taps). The rows of one call share a scale.

    `ranges` says roughly how large each input channel gets. Large channels are scaled down, and
    their weights up, so that the others keep their precision.
    """

    grain = 1

    def __init__(self, weight: Floats, dilation: int, ranges: Floats) -> None:
        outputs, _, taps = weight.shape
        sizes = np.sqrt((weight**2).mean(axis=(0, 2))) + 1e-9
        balance = sizes**0.2 / ranges**0.8  # mostly for the inputs' sake, as they have outliers
        matrix = (weight / balance[:, None]).T.reshape(-1, outputs)
        scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / 127
        graph = Builder()
        x = graph.op("Mul", graph.input("x"), balance)
        levels, scale, zero = graph.ops("DynamicQuantizeLinear", 3, x)
        rows = graph.op("Flatten", graph.op("Gather", levels, graph.input("rows", dtype=np.int64)))
        operands = rows, np.rint(matrix / scales).astype(np.int8), scale, scales, zero
        graph.op("MatMulIntegerToFloat", *operands, into=[graph.output("y")])
        self._session = open_session(graph.finish({}), 1, session_settings(), arena=False)
        self._taps = dilation * np.arange(taps)
        self.span = (taps - 1) * dilation + 1

    def __call__(self, x: Floats) -> Floats:
        rows = np.arange(len(x) - self.span + 1)[:, None] + self._taps
        y: Floats = self._session.run(None, {"x": x, "rows": rows})[0]
        return y


class DirectFilter:
    """For few taps or few channels. The weight has the shape (outputs, inputs, taps)."""

    grain = 1

    def __init__(self, arithmetic: Arithmetic, weight: Floats, stride: int = 1) -> None:
        outputs, _, self.span = weight.shape
        self._kernel = np.ascontiguousarray(weight.T.reshape(-1, outputs))
        self._arithmetic, self._stride = arithmetic, stride

    def __call__(self, x: Floats) -> Floats:
        starts = np.arange(0, len(x) - self.span + 1, self._stride)
        taps = x.take(starts[:, None] + np.arange(self.span), axis=0)
        return self._arithmetic.product(taps.reshape(len(starts), -1), self._kernel)


def _spectral_graph() -> bytes:
    graph = Builder()
    op, given = graph.op, graph.input
    tiles = op("Flatten", op("Gather", given("x"), given("rows", dtype=np.int64)))
    y = op("Reshape", op("MatMul", given("analysis"), tiles), given("shape", dtype=np.int64))
    y = op("Flatten", op("MatMul", y, given("kernel")))
    op("MatMul", given("synthesis"), y, into=[graph.output("y")])
    return graph.finish({})


def _product_graph() -> bytes:
    graph = Builder()
    graph.op("MatMul", graph.input("a"), graph.input("b"), into=[graph.output("y")])
    return graph.finish({})
