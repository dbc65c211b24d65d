"""Convolution through short Fourier transforms, which takes a third of the multiplications.

A tile of 16 samples gives 10 outputs of a 7-tap filter. In the frequency domain it needs one real
product for each end of the spectrum and three for each of the seven complex bins between: 23
channel-by-channel products instead of 70. Unlike Winograd's transforms, these lose no precision.
"""

import numpy as np

from antiphon_workers.backends.onnx.graph import Graph
from antiphon_workers.models import Floats

_TILE = 16


def spectral_filter(graph: Graph, x: str, weight: Floats, dilation: int) -> str:
    """Filter (time, inputs) by (outputs, taps, inputs), wherever the whole kernel fits."""
    outputs, taps, inputs = weight.shape
    analysis, kernel, synthesis = transforms(taps, _TILE)
    products, stride = len(analysis), len(synthesis) * dilation
    length = graph.op("Shape", x, end=1)
    steps = graph.op("Sub", length, (taps - 1) * dilation)

    # A tile takes every `dilation`th sample, so that many tiles interleave in each stride.
    strides = graph.op("Range", 0, graph.op("Squeeze", steps), stride)
    offsets = np.arange(_TILE * dilation).reshape(_TILE, 1, dilation)
    rows = graph.op("Add", graph.op("Unsqueeze", strides, [1]), offsets)
    rows = graph.op("Min", rows, graph.op("Sub", length, 1))  # Outputs past the end are dropped.
    tiles = graph.op("Flatten", graph.op("Gather", x, rows))

    y = graph.op("Reshape", graph.op("MatMul", analysis, tiles), [products, -1, inputs])
    y = graph.op("MatMul", y, np.einsum("pt,oti->pio", kernel, weight))
    y = graph.op("MatMul", synthesis, graph.op("Flatten", y))
    y = graph.op("Transpose", graph.op("Reshape", y, [0, -1, dilation * outputs]), perm=[1, 0, 2])
    return graph.op("Slice", graph.op("Reshape", y, [-1, outputs]), [0], steps)


def transforms(taps: int, tile: int) -> tuple[Floats, Floats, Floats]:
    """Matrices for which `synthesis @ ((analysis @ tile) * (kernel @ filter))` filters a tile."""
    analysis, kernel, synthesis = [], [], []
    for frequency in range(tile // 2 + 1):
        angles = 2 * np.pi * frequency * np.arange(tile) / tile
        cos, sin = np.cos(angles), np.sin(angles)
        if frequency in (0, tile // 2):
            analysis += [cos]
            kernel += [cos]
            synthesis += [cos]
        else:
            # (a + ib)(c + id) is c(a + b) - b(c + d), plus i times c(a + b) + a(d - c).
            analysis += [cos - sin, cos, -sin]
            kernel += [cos, sin - cos, cos + sin]
            synthesis += [2 * (cos - sin), -2 * sin, -2 * cos]
    return (
        np.array(analysis, np.float32),
        np.array(kernel, np.float32)[:, :taps],
        np.array(synthesis, np.float32).T[: tile - taps + 1] / np.float32(tile),
    )
