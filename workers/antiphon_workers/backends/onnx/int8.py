"""Matrix products in int8, with a scale for each row of the activations and of the weight.

So a row's result ignores the other rows. A weight has the shape (outputs, inputs).
"""

import functools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.models import Floats

_ROTATED_RUN = 64
"""Inputs are rotated in runs of this many, which shrinks an outlier 8 times."""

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


def rotated_product(graph: Builder, x: str, weight: Floats) -> str:
    """A `row_product` for activations that have outliers, as a language model's do.

    One large value would set its row's scale, and leave the others a few levels. Rotating both
    factors alike spreads it over its neighbours, and doesn't change their product.
    """
    inputs = weight.shape[1]
    rotation = _rotation(math.gcd(inputs, _ROTATED_RUN))
    runs = graph.op("MatMul", graph.op("Reshape", x, [-1, len(rotation)]), rotation)
    rows = quantised_rows(graph, graph.op("Reshape", runs, [-1, inputs]))
    rotated = weight.reshape(-1, len(rotation)) @ rotation
    return row_product(graph, rows, rotated.reshape(weight.shape))


@functools.cache
def session_settings() -> Mapping[str, str]:
    """For a session that has these products.

    Without VNNI, x86's fastest int8 product can overflow. The one that can't is under half as
    fast, so it is asked for only where a product of the largest values comes out wrong.
    """
    graph, ones = Builder(), np.ones((64, 64), np.float32)
    product = row_product(graph, quantised_rows(graph, graph.input("x")), ones)
    session = open_session(graph.finish({"y": product}), threads=1)
    # A lone row has a kernel of its own.
    exact = all(np.allclose(session.run(None, {"x": x})[0], 64) for x in (ones[:1], ones))
    return {} if exact else {"session.x64quantprecision": "1"}


def _rotation(size: int) -> Floats:
    """Hadamard's matrix, with some rows negated so that a run of like values is spread too."""
    # Hadamard's sign is the parity of `row & column`. That of `row & row >> 3` is like no column.
    signs = [
        [(-1) ** (row & (column ^ row >> 3)).bit_count() for column in range(size)]
        for row in range(size)
    ]
    return np.array(signs, np.float32) / np.float32(math.sqrt(size))
