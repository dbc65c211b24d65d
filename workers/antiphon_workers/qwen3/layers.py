"""The Qwen3 decoder's layers as one ONNX graph, from embeddings to final hidden states."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from antiphon_workers.networks import Floats
from antiphon_workers.networks.tensors import Tensors
from antiphon_workers.qwen3.graph import Graph, Precision
from antiphon_workers.runtime.engine import SetupError


@dataclass(frozen=True)
class DecoderShape:
    layers: int
    width: int
    mlp_width: int
    heads: int
    kv_heads: int
    head_width: int
    norm_epsilon: float
    rope_theta: float

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "DecoderShape":
        """Read a transformers configuration.

        Its multimodal rotary sections need no handling: without images, the three axes hold the
        same position.
        """
        if (
            config.get("attention_bias")
            or config.get("use_sliding_window")
            or config.get("hidden_act", "silu") != "silu"
            or (config.get("rope_scaling") or {}).get("rope_type", "default") != "default"
        ):
            raise SetupError(
                "config.json asks for attention biases, a sliding window, scaled positions or an "
                "activation other than SiLU, which this engine lacks; use a released checkpoint"
            )
        return cls(
            layers=config["num_hidden_layers"],
            width=config["hidden_size"],
            mlp_width=config["intermediate_size"],
            heads=config["num_attention_heads"],
            kv_heads=config["num_key_value_heads"],
            head_width=config["head_dim"],
            norm_epsilon=config["rms_norm_eps"],
            rope_theta=config["rope_theta"],
        )

    def rotary_angles(self, positions: range) -> Floats:
        """(positions, head_width / 2), in float32 throughout as transformers has them."""
        exponents = np.arange(0, self.head_width, 2, dtype=np.float32) / self.head_width
        frequencies = 1 / np.float32(self.rope_theta) ** exponents
        return np.outer(np.array(positions, np.float32), frequencies).astype(np.float32)


def write_decoder(
    path: Path, tensors: Tensors, prefix: str, shape: DecoderShape, precision: Precision
) -> None:
    """Write the graph that `Decoder` runs, from the tensors `prefix.layers.*` and `prefix.norm`."""
    graph = Graph(path, precision)
    embeddings = graph.input("embeddings", ["batch", "new", shape.width])
    graph.input("last_positions", ["batch"], np.int32)
    graph.input("longest", [1], np.int32)
    graph.input("cos", ["capacity", shape.head_width // 2])
    graph.input("sin", ["capacity", shape.head_width // 2])
    by_sequence = graph.op("Concat", graph.op("Shape", embeddings, end=2), [-1], axis=0)

    x = graph.op("Reshape", embeddings, [-1, shape.width])
    for index in range(shape.layers):
        layer = f"{prefix}.layers.{index}"
        normed = graph.rms_norm(x, tensors[f"{layer}.input_layernorm.weight"], shape.norm_epsilon)
        attended = _attention(graph, tensors, layer, index, shape, normed, by_sequence)
        x = graph.op("Add", x, graph.linear(attended, tensors[f"{layer}.self_attn.o_proj.weight"]))
        x = graph.op("Add", x, feed_forward(graph, tensors, layer, shape, x))
    x = graph.rms_norm(x, tensors[f"{prefix}.norm.weight"], shape.norm_epsilon)
    graph.save(graph.op("Reshape", x, by_sequence))


def feed_forward(graph: Graph, tensors: Tensors, layer: str, shape: DecoderShape, x: str) -> str:
    """A layer's second half, without its residual connection."""
    x = graph.rms_norm(x, tensors[f"{layer}.post_attention_layernorm.weight"], shape.norm_epsilon)
    both = np.concatenate([tensors[f"{layer}.mlp.{name}_proj.weight"] for name in ("gate", "up")])
    gate, up = graph.split(graph.linear(x, both), [shape.mlp_width] * 2)
    gated = graph.op("Mul", graph.silu(gate), up)
    return graph.linear(gated, tensors[f"{layer}.mlp.down_proj.weight"])


def query_key_value(
    graph: Graph, tensors: Tensors, layer: str, shape: DecoderShape, x: str
) -> list[str]:
    """The three projections in one product, each as (rows, its heads, head_width)."""
    weight = np.concatenate([tensors[f"{layer}.self_attn.{name}_proj.weight"] for name in "qkv"])
    heads = graph.op("Reshape", graph.linear(x, weight), [0, -1, shape.head_width])
    return graph.split(heads, [shape.heads, shape.kv_heads, shape.kv_heads], axis=1)


def _attention(
    graph: Graph,
    tensors: Tensors,
    layer: str,
    index: int,
    shape: DecoderShape,
    x: str,
    by_sequence: str,
) -> str:
    query, key, value = query_key_value(graph, tensors, layer, shape, x)
    query = graph.rms_norm(query, tensors[f"{layer}.self_attn.q_norm.weight"], shape.norm_epsilon)
    key = graph.rms_norm(key, tensors[f"{layer}.self_attn.k_norm.weight"], shape.norm_epsilon)
    cache: list[int | str] = ["batch", shape.kv_heads, "capacity", shape.head_width]
    attended = graph.op(
        "GroupQueryAttention",
        *(graph.op("Reshape", part, by_sequence) for part in (query, key, value)),
        graph.input(f"past_{2 * index}", cache),
        graph.input(f"past_{2 * index + 1}", cache),
        "last_positions",
        "longest",
        "cos",
        "sin",
        into=["", graph.output(f"present_{2 * index}"), graph.output(f"present_{2 * index + 1}")],
        num_heads=shape.heads,
        kv_num_heads=shape.kv_heads,
        do_rotary=1,
    )
    return graph.op("Reshape", attended, [-1, shape.heads * shape.head_width])
