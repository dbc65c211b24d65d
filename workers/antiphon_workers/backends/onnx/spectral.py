"""Convolution through short Fourier transforms, which takes under a third of the multiplications.

A tile of 24 samples gives 18 outputs of a 7-tap filter. In the frequency domain it needs one real
product for each end of the spectrum and three for each of the 11 complex bins between: 35
channel-by-channel products instead of 126. Unlike Winograd's transforms, these lose no precision.
"""

import numpy as np

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.models import Floats

_TILE = 24


def spectral_filter(graph: Builder, x: str, weight: Floats, dilation: int, frame: int) -> str:
    """Filter (streams, time, inputs) by (outputs, taps, inputs), wherever the whole kernel fits.

    That must be at a whole number of frames, of `frame` samples each, and they become the rows of
    the result. Each is tiled by itself, so its rounding doesn't depend on the others.
    """
    op = graph.op
    outputs, taps, inputs = weight.shape
    analysis, kernel, synthesis = transforms(taps, _TILE)
    reach = (taps - 1) * dilation

    # A tile takes every `dilation`th sample, so that many tiles interleave in each stride.
    strides, within = np.divmod(np.arange(frame), len(synthesis) * dilation)
    place, phase = np.divmod(within, dilation)  # of each output, in its tile and among the tiles
    firsts = np.flatnonzero(place == 0)
    offsets = firsts + dilation * np.arange(_TILE)[:, None, None]
    offsets = np.minimum(offsets, frame + reach - 1)  # Outputs past the frame's end are dropped.

    streams, length = (op("Gather", op("Shape", x), axis) for axis in (0, 1))
    starts = op(
        "Add",
        op("Unsqueeze", op("Range", 0, op("Mul", streams, length), length), [1]),
        op("Range", 0, op("Sub", length, reach), frame),
    )
    rows = op("Add", op("Reshape", starts, [-1, 1]), offsets)  # (_TILE, frames, tiles)
    tiles = op("Flatten", op("Gather", op("Reshape", x, [-1, inputs]), rows))

    y = op("Reshape", op("MatMul", analysis, tiles), [len(analysis), -1, inputs])
    y = op("MatMul", y, np.tensordot(kernel, weight.transpose(1, 2, 0), 1))
    y = op("Reshape", op("MatMul", synthesis, op("Flatten", y)), [-1, outputs])

    count = op("Mul", op("Size", starts), len(firsts))
    rows = op(
        "Add",
        op("Unsqueeze", op("Range", 0, count, len(firsts)), [1]),
        op("Add", op("Mul", place, count), strides * dilation + phase),
    )
    return op("Gather", y, op("Reshape", rows, [-1]))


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
