"""Causal graphs in a row, with the vocoder's activation between them.

That is the snake, x + sin(alpha x)² / beta. NumPy takes under a third of ONNX Runtime's time for
it, so the graphs end where one comes.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np

from antiphon_workers.engines.qwen3_tts.vocoder.causal import CausalGraph, CausalNetwork, Past
from antiphon_workers.models import Floats
from antiphon_workers.models.tensors import Tensors

StackPast: TypeAlias = Sequence[Past]
"""One stream's past in each graph."""

_SNAKE_EPSILON = 1e-9
"""As in the makers' code."""


class StackWriter:
    def __init__(self, folder: Path, tensors: Tensors) -> None:
        folder.mkdir()
        self._folder = folder
        self._tensors = tensors
        self._count = 0

    @contextmanager
    def layer(self, snake: str = "", *, residual: bool = False) -> Iterator[CausalGraph]:
        """Save a graph in the block. Its input "x" has been through the snake of that name.

        The input of the layer before is added to a `residual` layer's result.
        """
        path, self._count = self._folder / f"{self._count:02}.onnx", self._count + 1
        yield CausalGraph(path, self._tensors)
        # The checkpoint holds alpha and beta as logarithms.
        parts = [np.exp(self._tensors[f"{snake}.{part}"]) for part in ("alpha", "beta") if snake]
        np.savez(path.with_suffix(".npz"), snake=parts, residual=residual)


class _Layer:
    def __init__(self, path: Path, threads: int) -> None:
        self.network = CausalNetwork(path, threads)
        with np.load(path.with_suffix(".npz")) as saved:
            self._snake: Floats = saved["snake"]
            self.residual = bool(saved["residual"])

    def activate(self, x: Floats) -> Floats:
        if not len(self._snake):
            return x
        alpha, beta = self._snake
        y: Floats = x * alpha
        np.sin(y, out=y)
        y *= y
        y *= 1 / (beta + _SNAKE_EPSILON)
        y += x
        return y


class Stack:
    """Runs what a `StackWriter` wrote. Several threads may call it at once."""

    def __init__(self, folder: Path, threads: int) -> None:
        self._layers = [_Layer(path, threads) for path in sorted(folder.glob("*.onnx"))]
        self.silence: StackPast = [layer.network.silence for layer in self._layers]

    def __call__(self, x: Floats, pasts: Sequence[StackPast]) -> tuple[Floats, list[StackPast]]:
        """The result for all the streams, and each one's new past."""
        earlier, presents = x, []
        for layer, past in zip(self._layers, zip(*pasts, strict=True), strict=True):
            y, present = layer.network({"x": layer.activate(x)}, past)
            if layer.residual:
                y += earlier
            earlier, x = x, y
            presents.append(present)
        return x, list(zip(*presents, strict=True))
