"""The vocoder's second part, which stretches a vector for each frame into its samples.

The coarse layers have large weights and few samples, so they are one graph, for many frames at
once. The fine layers are the reverse. They are a chain of small graphs, which take one frame each.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from antiphon_workers.engines.qwen3_tts.vocoder.causal import CausalGraph
from antiphon_workers.models.tensors import Tensors

# The makers' code fixes these; the configuration doesn't record them.
_DILATIONS = (1, 3, 9)
_CONVNEXT_EPSILON = 1e-6
_SNAKE_EPSILON = 1e-9

_COARSE_BLOCKS = 2


def write_convolutions(folder: Path, tensors: Tensors, config: Mapping[str, Any]) -> None:
    """Write `coarse.onnx`, and a `fine-*.onnx` for each later residual unit."""
    graph = CausalGraph(folder / "coarse.onnx", tensors)
    x, frame = graph.input("x"), 1
    for index, factor in enumerate(config["upsampling_ratios"]):
        x = _upsample(graph, x, f"decoder.upsample.{index}.0", factor)
        x = _convnext(graph, x, f"decoder.upsample.{index}.1")
        frame *= factor
    x = graph.convolve(x, "decoder.decoder.0")
    for index, factor in enumerate(config["upsample_rates"], start=1):
        block = f"decoder.decoder.{index}.block"
        frame *= factor
        for unit, dilation in enumerate(_DILATIONS):
            if index > _COARSE_BLOCKS:
                graph.save(x)
                graph = CausalGraph(folder / f"fine-{index}-{unit}.onnx", tensors)
                x = graph.input("x")
            if unit == 0:
                x = _upsample(graph, _snake(graph, x, f"{block}.0"), f"{block}.1", factor)
            # The first block has too few samples to repay reading the larger spectral weights.
            x = _residual_unit(graph, x, f"{block}.{unit + 2}", dilation, frame * (index > 1))
    last = len(config["upsample_rates"]) + 1
    x = _snake(graph, x, f"decoder.decoder.{last}")
    x = _to_one_channel(graph, x, f"decoder.decoder.{last + 1}")
    graph.save(graph.op("Reshape", graph.op("Clip", x, -1.0, 1.0), [-1]))


def _upsample(graph: CausalGraph, x: str, name: str, factor: int) -> str:
    """A transposed convolution, as a plain one that yields `factor` samples at each step."""
    weight = graph.tensors[f"{name}.conv.weight"]
    inputs, outputs, _ = weight.shape
    # The kernel's second stretch of `factor` taps, if it has one, acts on the previous step.
    by_step = weight.reshape(inputs, outputs, -1, factor)[:, :, ::-1]
    weight = by_step.transpose(3, 1, 2, 0).reshape(factor * outputs, -1, inputs)
    x = graph.filter(x, weight, np.tile(graph.tensors[f"{name}.conv.bias"], factor))
    return graph.op("Reshape", x, [-1, outputs])


def _convnext(graph: CausalGraph, x: str, name: str) -> str:
    tensors = graph.tensors
    depthwise = tensors[f"{name}.dwconv.conv.weight"][:, 0].T  # (taps, channels)
    y = graph.op("Mul", graph.windows(x, *depthwise.shape), depthwise)
    y = graph.op("Add", graph.total(y, len(depthwise)), tensors[f"{name}.dwconv.conv.bias"])
    norm = tensors[f"{name}.norm.weight"], tensors[f"{name}.norm.bias"]
    y = graph.op("LayerNormalization", y, *norm, epsilon=_CONVNEXT_EPSILON)
    y = graph.dense(graph.op("Gelu", graph.dense(y, f"{name}.pwconv1")), f"{name}.pwconv2")
    return graph.add_scaled(x, y, f"{name}.gamma")


def _residual_unit(
    graph: CausalGraph, x: str, name: str, dilation: int, spectral_frame: int
) -> str:
    y = graph.convolve(_snake(graph, x, f"{name}.act1"), f"{name}.conv1", dilation, spectral_frame)
    y = graph.convolve(_snake(graph, y, f"{name}.act2"), f"{name}.conv2")
    return graph.op("Add", x, y)


def _snake(graph: CausalGraph, x: str, name: str) -> str:
    """x + sin(alpha x)² / beta, with alpha and beta stored as logarithms."""
    alpha, beta = (np.exp(graph.tensors[f"{name}.{part}"]) for part in ("alpha", "beta"))
    wave = graph.op("Sin", graph.op("Mul", x, alpha))
    ripple = graph.op("Mul", graph.op("Mul", wave, wave), 1 / (beta + _SNAKE_EPSILON))
    return graph.op("Add", x, ripple)


def _to_one_channel(graph: CausalGraph, x: str, name: str) -> str:
    """The channels are mixed for each tap first, which leaves little to gather into windows."""
    by_tap = graph.tensors[f"{name}.conv.weight"][0].T  # (taps, channels)
    diagonal = np.eye(len(by_tap), dtype=np.float32)[None]
    return graph.filter(graph.linear(x, by_tap), diagonal, graph.tensors[f"{name}.conv.bias"])
