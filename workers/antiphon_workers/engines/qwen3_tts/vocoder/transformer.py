"""The vocoder's first part: from each frame's codes to a vector that knows the frames before it.

Keys and values are kept in a ring, where a position always has the same slot. So a frame's
arithmetic is the same whichever frames it is decoded with.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.backends.onnx.qwen3.layers import feed_forward, query_key_value
from antiphon_workers.engines.qwen3_tts.codes import Codes, codebook
from antiphon_workers.engines.qwen3_tts.vocoder.causal import CausalGraph, CausalNetwork, Past
from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3.shape import DecoderShape
from antiphon_workers.models.tensors import Tensors

MAX_FRAMES = 8
"""Of one stream at once."""


class Transformer:
    def __init__(self, path: Path, config: Mapping[str, Any], threads: int) -> None:
        self._network = CausalNetwork(path, threads)
        self._shape = DecoderShape.from_config(config)
        self._window: int = config["sliding_window"]
        self._slots = _slots(config)
        self.silence = self._network.silence

    def __call__(
        self, codes: Codes, starts: Sequence[int], pasts: Sequence[Past]
    ) -> tuple[Floats, list[Past]]:
        """From (streams, frames, groups), at these positions, to (streams * frames, width)."""
        streams, frames, _ = codes.shape
        spans = [range(start, start + frames) for start in starts]
        angles = np.tile([self._shape.rotary_angles(span) for span in spans], 2)[:, None]
        places = np.indices((streams, self._shape.kv_heads, frames)).transpose(1, 2, 3, 0)
        places[..., 2] = np.array(spans)[:, None] % self._slots
        inputs: dict[str, NDArray[Any]] = {
            "codes": codes,
            "cos": np.cos(angles),
            "sin": np.sin(angles),
            "places": places,
            "mask": np.stack([self._mask(span) for span in spans])[:, None, :, None],
        }
        return self._network(inputs, pasts)

    def _mask(self, positions: range) -> Floats:
        """(frames, slots), once these positions are in the ring."""
        queries, newest = np.array(positions)[:, None], positions[-1]
        keys = newest - (newest - np.arange(self._slots)) % self._slots
        visible = (keys >= 0) & (keys <= queries) & (keys > queries - self._window)
        return np.where(visible, 0, -np.inf).astype(np.float32)


def write_transformer(path: Path, tensors: Tensors, config: Mapping[str, Any]) -> None:
    graph, name = CausalGraph(path, tensors), "decoder.pre_transformer"
    shape = DecoderShape.from_config(config)
    codes = graph.input("codes", ["streams", "frames", config["num_quantizers"]], np.int64)
    graph.input("cos", ["streams", 1, "frames", shape.head_width])
    graph.input("sin", ["streams", 1, "frames", shape.head_width])
    graph.input("places", ["streams", shape.kv_heads, "frames", 3], np.int64)
    graph.input("mask", ["streams", 1, "frames", 1, _slots(config)])

    x = _dequantise(graph, graph.op("Flatten", codes, axis=2), config)
    x = graph.dense(graph.convolve(x, "decoder.pre_conv"), f"{name}.input_proj")
    for index in range(shape.layers):
        layer = f"{name}.layers.{index}"
        y = graph.rms_norm(x, tensors[f"{layer}.input_layernorm.weight"], shape.norm_epsilon)
        y = _attend(graph, y, layer, shape, _slots(config))
        x = graph.add_scaled(x, y, f"{layer}.self_attn_layer_scale.scale")
        y = feed_forward(graph, tensors, layer, shape, x)
        x = graph.add_scaled(x, y, f"{layer}.mlp_layer_scale.scale")
    x = graph.rms_norm(x, tensors[f"{name}.norm.weight"], shape.norm_epsilon)
    graph.save(graph.dense(x, f"{name}.output_proj"))


def _slots(config: Mapping[str, Any]) -> int:
    return int(config["sliding_window"]) + MAX_FRAMES - 1


def _dequantise(graph: CausalGraph, codes: str, config: Mapping[str, Any]) -> str:
    """Sum the codebooks' vectors: the first group's and the rest's have a projection each."""
    tensors, sizes = graph.tensors, [1, config["num_quantizers"] - 1]
    halves = []
    for name, size, part in zip(("first", "rest"), sizes, graph.split(codes, sizes), strict=True):
        quantiser = f"decoder.quantizer.rvq_{name}"
        layers = [f"{quantiser}.vq.layers.{index}._codebook" for index in range(size)]
        books = [codebook(tensors, layer, "embedding_sum") for layer in layers]
        rows = graph.op("Add", part, np.arange(size) * config["codebook_size"])
        summed = graph.total(graph.op("Gather", np.concatenate(books), rows), size)
        halves.append(graph.linear(summed, tensors[f"{quantiser}.output_proj.weight"][..., 0]))
    return graph.op("Add", *halves)


def _attend(graph: CausalGraph, x: str, layer: str, shape: DecoderShape, slots: int) -> str:
    op = graph.op
    by_stream = op("Concat", op("Shape", "codes", end=2), [-1, shape.head_width], axis=0)
    query, key, value = (  # each (streams, heads, frames, head_width)
        op("Transpose", op("Reshape", part, by_stream), perm=[0, 2, 1, 3])
        for part in query_key_value(graph, graph.tensors, layer, shape, x)
    )

    def rotate(x: str) -> str:
        low, high = graph.split(x, [shape.head_width // 2] * 2)
        turned = op("Concat", op("Neg", high), low, axis=-1)
        return op("Add", op("Mul", x, "cos"), op("Mul", turned, "sin"))

    def ring(x: str) -> str:
        past, present = graph.state(shape.kv_heads, slots, shape.head_width)
        return op("Unsqueeze", op("ScatterND", past, "places", x, into=[present]), [2])

    # A product for each query, since a lone row and a row among others are rounded differently.
    query = op("Unsqueeze", rotate(query), [3])
    scores = op("FusedMatMul", query, ring(rotate(key)), transB=1, alpha=shape.head_width**-0.5)
    mixed = op("MatMul", op("Softmax", op("Add", scores, "mask")), ring(value))
    mixed = op("Flatten", op("Transpose", mixed, perm=[0, 2, 1, 3, 4]), axis=2)
    return graph.linear(mixed, graph.tensors[f"{layer}.self_attn.o_proj.weight"])
