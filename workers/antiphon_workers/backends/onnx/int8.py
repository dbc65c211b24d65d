"""Matrix products in int8, by two schemes. In both, a row's result ignores the other rows.

Rows is the faster for an encoder's many rows. Blocks confines the damage of an outlier, which a
language model's activations have. A weight has the shape (outputs, inputs).
"""

from typing import NamedTuple

import numpy as np

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.models import Floats

BLOCK = 64
"""Weights, and activations as they arrive, share a scale in runs of this many. From 128 up, ONNX
Runtime rounds a lone row and a row of a batch differently."""

_ZERO = np.uint8(128)


class Rows(NamedTuple):
    """Activations with a scale for each row. Several products can share them."""

    levels: str
    peaks: str


def quantised_rows(graph: Builder, x: str) -> Rows:
    op = graph.op
    peaks = op("Max", op("ReduceMax", op("Abs", x), [-1]), 1e-6)
    return Rows(op("QuantizeLinear", op("Div", x, peaks), 1 / 127, _ZERO), peaks)


def row_product(graph: Builder, rows: Rows, weight: Floats) -> str:
    scales = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 127
    matrix = np.rint(weight.T / scales).astype(np.int8)
    y = graph.op("MatMulIntegerToFloat", rows.levels, matrix, 1 / 127, scales, _ZERO)
    return graph.op("Mul", y, rows.peaks)


def block_product(graph: Builder, x: str, weight: Floats) -> str:
    outputs, inputs = weight.shape
    blocks = np.pad(weight, [(0, 0), (0, -inputs % BLOCK)]).reshape(outputs, -1, BLOCK)
    scales = np.maximum(np.abs(blocks).max(axis=-1, keepdims=True) / 127, np.float32(1e-30))
    blocks /= scales
    blocks += 128.5  # Rounds symmetrically about 128, the zero point that MatMulNBits assumes.
    return graph.op(
        "MatMulNBits",
        x,
        blocks.astype(np.uint8),
        scales.ravel(),
        K=inputs,
        N=outputs,
        bits=8,
        block_size=BLOCK,
        accuracy_level=4,  # Integer arithmetic, on activations quantised row by row.
    )
