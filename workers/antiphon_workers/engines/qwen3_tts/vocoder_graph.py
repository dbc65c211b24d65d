"""The speech tokenizer's decoder as a graph that takes any number of frames and carries state.

Every layer is causal. Each that looks back has an input `past_N`, zeros at first, and an output
`present_N` to feed back, so decoding in pieces equals decoding whole. Signals are (time, channels),
which makes every convolution a product with a weight that ONNX Runtime has packed in advance.
"""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from antiphon_workers.backends.onnx.graph import Graph
from antiphon_workers.backends.onnx.qwen3.layers import feed_forward, query_key_value
from antiphon_workers.backends.onnx.spectral import spectral_filter
from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3.shape import DecoderShape
from antiphon_workers.models.tensors import Tensors

# The makers' code fixes these; the configuration doesn't record them.
_DILATIONS = (1, 3, 9)
_CONVNEXT_EPSILON = 1e-6
_SNAKE_EPSILON = 1e-9
_LEAST_CLUSTER_USAGE = 1e-5

_END = np.iinfo(np.int64).max


def write_vocoder(path: Path, tensors: Tensors, config: Mapping[str, Any]) -> None:
    graph = Graph(path)
    layers = _Layers(graph, tensors)
    x = layers.dequantise(
        graph.input("codes", ["frames", config["num_quantizers"]], np.int64), config
    )
    x = layers.convolve(x, "decoder.pre_conv")
    x = layers.transformer(x, config)
    for index, factor in enumerate(config["upsampling_ratios"]):
        x = layers.upsample(x, f"decoder.upsample.{index}.0", factor)
        x = layers.convnext(x, f"decoder.upsample.{index}.1")
    x = layers.convolve(x, "decoder.decoder.0")
    for index, factor in enumerate(config["upsample_rates"], start=1):
        block = f"decoder.decoder.{index}.block"
        x = layers.upsample(layers.snake(x, f"{block}.0"), f"{block}.1", factor)
        for unit, dilation in enumerate(_DILATIONS, start=2):
            # The first block has too few samples to repay reading the larger spectral weights.
            x = layers.residual_unit(x, f"{block}.{unit}", dilation, spectral=index > 1)
    last = len(config["upsample_rates"]) + 1
    x = layers.snake(x, f"decoder.decoder.{last}")
    x = layers.convolve(x, f"decoder.decoder.{last + 1}", spectral=True)
    x = graph.op("Clip", x, np.array(-1, np.float32), np.array(1, np.float32))
    graph.save(graph.op("Reshape", x, [-1]))


class _Layers:
    def __init__(self, graph: Graph, tensors: Tensors) -> None:
        self._graph = graph
        self._tensors = tensors
        self._states = itertools.count()

    def dequantise(self, codes: str, config: Mapping[str, Any]) -> str:
        """Sum the codebooks' vectors: the first group's and the rest's have a projection each."""
        graph, tensors = self._graph, self._tensors
        sizes = [1, config["num_quantizers"] - 1]
        halves = []
        for name, size, part in zip(
            ("first", "rest"), sizes, graph.split(codes, sizes), strict=True
        ):
            quantiser = f"decoder.quantizer.rvq_{name}"
            books = [self._codebook(f"{quantiser}.vq.layers.{index}") for index in range(size)]
            rows = graph.op("Add", part, np.arange(size) * config["codebook_size"])
            vectors = graph.op("Gather", np.concatenate(books), rows)
            summed = graph.op("ReduceSum", vectors, [1], keepdims=0)
            halves.append(graph.linear(summed, tensors[f"{quantiser}.output_proj.weight"][..., 0]))
        return graph.op("Add", *halves)

    def transformer(self, x: str, config: Mapping[str, Any]) -> str:
        graph, tensors, name = self._graph, self._tensors, "decoder.pre_transformer"
        shape = DecoderShape.from_config(config)
        graph.input("cos", ["frames", 1, shape.head_width])
        graph.input("sin", ["frames", 1, shape.head_width])
        graph.input("mask", ["frames", "keys"])
        x = self._linear(x, f"{name}.input_proj")
        for index in range(shape.layers):
            layer = f"{name}.layers.{index}"
            y = graph.rms_norm(x, tensors[f"{layer}.input_layernorm.weight"], shape.norm_epsilon)
            y = self._attend(y, layer, shape, config["sliding_window"])
            x = self._add_scaled(x, y, f"{layer}.self_attn_layer_scale.scale")
            y = feed_forward(graph, tensors, layer, shape, x)
            x = self._add_scaled(x, y, f"{layer}.mlp_layer_scale.scale")
        x = graph.rms_norm(x, tensors[f"{name}.norm.weight"], shape.norm_epsilon)
        return self._linear(x, f"{name}.output_proj")

    def convolve(self, x: str, name: str, dilation: int = 1, spectral: bool = False) -> str:
        weight = self._tensors[f"{name}.conv.weight"].transpose(0, 2, 1)  # (out, taps, in)
        bias = self._tensors[f"{name}.conv.bias"]
        if not spectral:
            return self._filter(x, weight, bias, dilation)
        _, taps, inputs = weight.shape
        x = self._recall(x, [(taps - 1) * dilation, inputs])
        return self._graph.op("Add", spectral_filter(self._graph, x, weight, dilation), bias)

    def upsample(self, x: str, name: str, factor: int) -> str:
        """A transposed convolution, as a plain one that yields `factor` samples at each step."""
        weight = self._tensors[f"{name}.conv.weight"]
        inputs, outputs, _ = weight.shape
        # The kernel's second stretch of `factor` taps, if it has one, acts on the previous step.
        by_step = weight.reshape(inputs, outputs, -1, factor)[:, :, ::-1]
        weight = by_step.transpose(3, 1, 2, 0).reshape(factor * outputs, -1, inputs)
        x = self._filter(x, weight, np.tile(self._tensors[f"{name}.conv.bias"], factor))
        return self._graph.op("Reshape", x, [-1, outputs])

    def convnext(self, x: str, name: str) -> str:
        graph, tensors = self._graph, self._tensors
        depthwise = tensors[f"{name}.dwconv.conv.weight"][:, 0].T  # (taps, channels)
        y = graph.op("Mul", self._windows(x, *depthwise.shape), depthwise)
        y = graph.op("ReduceSum", y, [1], keepdims=0)
        y = graph.op("Add", y, tensors[f"{name}.dwconv.conv.bias"])
        norm = tensors[f"{name}.norm.weight"], tensors[f"{name}.norm.bias"]
        y = graph.op("LayerNormalization", y, *norm, epsilon=_CONVNEXT_EPSILON)
        y = self._linear(graph.op("Gelu", self._linear(y, f"{name}.pwconv1")), f"{name}.pwconv2")
        return self._add_scaled(x, y, f"{name}.gamma")

    def residual_unit(self, x: str, name: str, dilation: int, spectral: bool) -> str:
        y = self.convolve(self.snake(x, f"{name}.act1"), f"{name}.conv1", dilation, spectral)
        y = self.convolve(self.snake(y, f"{name}.act2"), f"{name}.conv2")
        return self._graph.op("Add", x, y)

    def snake(self, x: str, name: str) -> str:
        """x + sin(alpha x)² / beta, with alpha and beta stored as logarithms."""
        graph = self._graph
        alpha, beta = (np.exp(self._tensors[f"{name}.{part}"]) for part in ("alpha", "beta"))
        wave = graph.op("Sin", graph.op("Mul", x, alpha))
        ripple = graph.op("Mul", graph.op("Mul", wave, wave), 1 / (beta + _SNAKE_EPSILON))
        return graph.op("Add", x, ripple)

    def _attend(self, x: str, layer: str, shape: DecoderShape, window: int) -> str:
        graph = self._graph
        query, key, value = query_key_value(graph, self._tensors, layer, shape, x)
        past = [window - 1, shape.kv_heads, shape.head_width]
        query = graph.op("Transpose", self._rotate(query, shape), perm=[1, 0, 2])
        key = graph.op("Transpose", self._recall(self._rotate(key, shape), past), perm=[1, 2, 0])
        value = graph.op("Transpose", self._recall(value, past), perm=[1, 0, 2])
        scale = np.array(shape.head_width**-0.5, np.float32)
        scores = graph.op("Mul", graph.op("MatMul", query, key), scale)  # (heads, frames, keys)
        mixed = graph.op("MatMul", graph.op("Softmax", graph.op("Add", scores, "mask")), value)
        mixed = graph.op("Flatten", graph.op("Transpose", mixed, perm=[1, 0, 2]))
        return graph.linear(mixed, self._tensors[f"{layer}.self_attn.o_proj.weight"])

    def _rotate(self, x: str, shape: DecoderShape) -> str:
        graph = self._graph
        low, high = graph.split(x, [shape.head_width // 2] * 2)
        turned = graph.op("Concat", graph.op("Neg", high), low, axis=-1)
        return graph.op("Add", graph.op("Mul", x, "cos"), graph.op("Mul", turned, "sin"))

    def _filter(self, x: str, weight: Floats, bias: Floats, dilation: int = 1) -> str:
        """A causal convolution with a weight of (outputs, taps, inputs)."""
        outputs, taps, inputs = weight.shape
        if taps > 1:
            x = self._graph.op("Flatten", self._windows(x, taps, inputs, dilation))
        return self._graph.linear(x, weight.reshape(outputs, -1), bias)

    def _windows(self, x: str, taps: int, channels: int, dilation: int = 1) -> str:
        """(time, taps, channels): what each step's kernel covers, oldest first."""
        graph = self._graph
        steps = graph.op("Range", 0, graph.op("Squeeze", graph.op("Shape", x, end=1)), 1)
        rows = graph.op("Add", graph.op("Unsqueeze", steps, [1]), np.arange(taps) * dilation)
        return graph.op("Gather", self._recall(x, [(taps - 1) * dilation, channels]), rows)

    def _recall(self, x: str, past_shape: list[int]) -> str:
        """`x` after the steps that came before it."""
        graph, number = self._graph, next(self._states)
        joined = graph.op("Concat", graph.input(f"past_{number}", past_shape), x, axis=0)
        present = graph.output(f"present_{number}")
        graph.op("Slice", joined, [-past_shape[0]], [_END], into=[present])
        return joined

    def _codebook(self, name: str) -> Floats:
        usage = np.maximum(self._tensors[f"{name}._codebook.cluster_usage"], _LEAST_CLUSTER_USAGE)
        book = self._tensors[f"{name}._codebook.embedding_sum"] / usage[:, None]
        return book.astype(np.float32)

    def _linear(self, x: str, name: str) -> str:
        return self._graph.linear(x, self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"])

    def _add_scaled(self, x: str, branch: str, scale: str) -> str:
        return self._graph.op("Add", x, self._graph.op("Mul", branch, self._tensors[scale]))
