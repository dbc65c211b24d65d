"""The layers that Qwen3's ONNX graphs are written from, in float32 or int8."""

from enum import StrEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.networks import Floats
from antiphon_workers.networks.builder import Builder
from antiphon_workers.networks.session import open_session
from antiphon_workers.runtime.engine import SetupError

INT8_BLOCK = 64
"""Weights, and activations as they arrive, share a scale in runs of this many, which confines an
outlier's damage. From 128 up, ONNX Runtime rounds a lone row and a row of a batch differently."""


class Precision(StrEnum):
    FP32 = "fp32"
    INT8 = "int8"

    @classmethod
    def from_option(cls, value: str) -> "Precision":
        try:
            return cls(value.strip().lower())
        except ValueError:
            raise SetupError(f'options.precision is "{value}"; use "int8" or "fp32"') from None


class Graph(Builder):
    """A graph under construction. Weights go to disk as they are added, beside `path`."""

    def __init__(self, path: Path, precision: Precision = Precision.FP32) -> None:
        super().__init__(path.with_suffix(".weights"))
        self._path = path
        self._precision = precision

    def split(self, x: str, sizes: list[int], axis: int = -1) -> list[str]:
        return self.ops("Split", len(sizes), x, sizes, axis=axis)

    def linear(self, x: str, weight: Floats, bias: Floats | None = None) -> str:
        """Multiply (rows, inputs) by a weight of (outputs, inputs), at the graph's precision."""
        if self._precision is Precision.FP32:
            return self.op("Gemm", x, weight, *([] if bias is None else [bias]), transB=1)
        outputs, inputs = weight.shape
        product = self.op(
            "MatMulNBits",
            x,
            *_quantise(weight),
            K=inputs,
            N=outputs,
            bits=8,
            block_size=INT8_BLOCK,
            accuracy_level=4,  # Integer arithmetic, on activations quantised row by row.
        )
        return product if bias is None else self.op("Add", product, bias)

    def rms_norm(self, x: str, weight: Floats, epsilon: float) -> str:
        return self.op("SimplifiedLayerNormalization", x, weight, axis=-1, epsilon=epsilon)

    def silu(self, x: str) -> str:
        return self.op("QuickGelu", x, alpha=1.0)  # x * sigmoid(alpha * x)

    def save(self, result: str) -> None:
        """Write the graph, with `result` as its last output, named "result"."""
        self._path.write_bytes(self.finish({"result": result}))


def _quantise(weight: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """Round symmetrically about 128, the zero point that MatMulNBits assumes."""
    padded = np.pad(weight, [(0, 0), (0, -weight.shape[1] % INT8_BLOCK)])
    blocks = padded.reshape(len(weight), -1, INT8_BLOCK)
    scales = np.maximum(np.abs(blocks).max(axis=-1, keepdims=True) / 127, np.float32(1e-30))
    blocks /= scales
    blocks += 128.5
    return blocks.astype(np.uint8), scales.ravel()


class Projection:
    """A graph from one matrix, "x", to another: an output head, or a small network."""

    def __init__(self, path: Path, threads: int) -> None:
        self._session = open_session(path, threads)

    def __call__(self, x: Floats) -> Floats:
        result: Floats = self._session.run(None, {"x": x})[0]
        return result


def write_linear(
    path: Path, precision: Precision, weight: Floats, bias: Floats | None = None
) -> None:
    """Write a `Projection` of one layer."""
    graph = Graph(path, precision)
    graph.save(graph.linear(graph.input("x", ["rows", weight.shape[1]]), weight, bias))
