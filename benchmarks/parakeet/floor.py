"""The time of the encoder's int8 matrix products alone, with random weights."""

import json
import time
from pathlib import Path

import numpy as np

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.backends.onnx.session import open_session

LAYERS_BUILT = 6
"""Their weights are several times any cache, so running them again stands for further layers."""


class Floor:
    def __init__(self, checkpoint: Path, threads: int) -> None:
        config = json.loads((checkpoint / "config.json").read_text())["encoder_config"]
        width, inner = self._widths = config["hidden_size"], config["intermediate_size"]
        self._runs = round(config["num_hidden_layers"] / LAYERS_BUILT)
        # Two feed-forward networks, attention's four projections, and the convolution's three.
        layer = [(width, inner), (inner, width)] * 2 + [(width, width)] * 7
        graph, random, outputs = Builder(), np.random.default_rng(0), {}
        inputs = {size: graph.input(f"x{size}", ["rows", size], np.uint8) for size in self._widths}
        for number, shape in enumerate(layer * LAYERS_BUILT):
            weight, scales = random.integers(-64, 64, shape, np.int8), np.ones(shape[1])
            y = graph.op(
                "MatMulIntegerToFloat", inputs[shape[0]], weight, 1.0, scales, np.uint8(128)
            )
            outputs[f"y{number}"] = graph.op("Slice", y, [0], [1])
        self._session = open_session(graph.finish(outputs), threads)

    def seconds(self, frames: int) -> float:
        inputs = {f"x{size}": np.ones((frames, size), np.uint8) for size in self._widths}
        started_at = time.perf_counter()
        for _ in range(self._runs):
            self._session.run(None, inputs)
        return time.perf_counter() - started_at
