"""The vocoder's second part, which stretches a vector for each frame into its samples.

The coarse layers have large weights and few samples, so they are one stack, for many frames at
once. The fine layers are the reverse. They are a chain of small stacks, which take one frame each.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from antiphon_workers.engines.qwen3_tts.vocoder.causal import CausalGraph
from antiphon_workers.engines.qwen3_tts.vocoder.stack import StackWriter
from antiphon_workers.models.tensors import Tensors

# The makers' code fixes these; the configuration doesn't record them.
_DILATIONS = (1, 3, 9)
_CONVNEXT_EPSILON = 1e-6

_COARSE_BLOCKS = 2


def write_convolutions(folder: Path, tensors: Tensors, config: Mapping[str, Any]) -> None:
    """Write the stack `coarse`, and a stack `fine-*` for each later residual unit."""
    stack, frame = StackWriter(folder / "coarse", tensors), 1
    with stack.layer() as graph:
        x = graph.input("x")
        for index, factor in enumerate(config["upsampling_ratios"]):
            x = _upsample(graph, x, f"decoder.upsample.{index}.0", factor)
            x = _convnext(graph, x, f"decoder.upsample.{index}.1")
            frame *= factor
        graph.save(graph.convolve(x, "decoder.decoder.0"))
    for index, factor in enumerate(config["upsample_rates"], start=1):
        block = f"decoder.decoder.{index}.block"
        frame *= factor
        for unit, dilation in enumerate(_DILATIONS):
            if index > _COARSE_BLOCKS:
                stack = StackWriter(folder / f"fine-{index}-{unit}", tensors)
            if unit == 0:
                with stack.layer(f"{block}.0") as graph:
                    graph.save(_upsample(graph, graph.input("x"), f"{block}.1", factor))
            # The first block has too few samples to repay reading the larger spectral weights.
            _residual_unit(stack, f"{block}.{unit + 2}", dilation, frame * (index > 1))
    last = len(config["upsample_rates"]) + 1
    with stack.layer(f"decoder.decoder.{last}") as graph:
        x = _to_one_channel(graph, graph.input("x"), f"decoder.decoder.{last + 1}")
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


def _residual_unit(stack: StackWriter, name: str, dilation: int, spectral_frame: int) -> None:
    with stack.layer(f"{name}.act1") as graph:
        graph.save(graph.convolve(graph.input("x"), f"{name}.conv1", dilation, spectral_frame))
    with stack.layer(f"{name}.act2", residual=True) as graph:
        graph.save(graph.convolve(graph.input("x"), f"{name}.conv2"))


def _to_one_channel(graph: CausalGraph, x: str, name: str) -> str:
    """The channels are mixed for each tap first, which leaves little to gather into windows."""
    by_tap = graph.tensors[f"{name}.conv.weight"][0].T  # (taps, channels)
    diagonal = np.eye(len(by_tap), dtype=np.float32)[None]
    return graph.filter(graph.linear(x, by_tap), diagonal, graph.tensors[f"{name}.conv.bias"])
