"""Whisper as int8 ONNX graphs, written from its weights.

The encoder is a graph a layer, so that a step stays short however long the utterance is. The
decoder takes any number of tokens at once, so that a guess at the text can be checked in one pass.
"""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from antiphon_workers.backends.onnx import int8
from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.engines.whisper.checkpoint import HEAD_WIDTH, Weights
from antiphon_workers.models import Floats
from antiphon_workers.models.spectrum import mel_filters
from antiphon_workers.models.whisper.settings import read_settings


def write_graphs(checkpoint: Path, folder: Path) -> None:
    weights = Weights(checkpoint)
    alignment_heads = _alignment_heads(weights, read_settings(checkpoint).get("alignment_heads"))

    def write(name: str, content: bytes) -> None:
        (folder / f"{name}.onnx").write_bytes(content)

    write("mel", _Network(weights).mel())
    write("encoder-00", _Network(weights).stem())
    for layer in range(weights.layers("encoder")):
        write(f"encoder-{layer + 1:02}", _Network(weights).encoder_layer(layer))
    write("memory", _Network(weights).memory())
    write("decoder", _Network(weights).decoder(alignment_heads))
    write("logits", _Network(weights).logits())
    np.save(folder / "tokens.npy", weights["decoder.embed_tokens.weight"].astype(np.float16))
    np.save(folder / "positions.npy", weights["decoder.embed_positions.weight"])


def _alignment_heads(
    weights: Weights, named: Sequence[Sequence[int]] | None
) -> Sequence[Sequence[int]]:
    """The heads that follow the audio. Where nobody has picked them, the upper layers' do on
    average. A distilled model often carries its teacher's list, of which no entry means anything.
    """
    layers, heads = weights.layers("decoder"), len(weights["encoder.conv1.bias"]) // HEAD_WIDTH
    if named and all(0 <= layer < layers and 0 <= head < heads for layer, head in named):
        return named
    return list(itertools.product(range(layers // 2, layers), range(heads)))


class _Network(Builder):
    """Activations have the shape (1, time, width)."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self._weights = weights
        self._width, self._bands, _ = weights["encoder.conv1.weight"].shape
        self._heads = self._width // HEAD_WIDTH
        self._decoder_layers = weights.layers("decoder")

    def mel(self) -> bytes:
        """power (frames, bins) -> (1, bands, frames)"""
        op = self.op
        mel = op("MatMul", self.input("power"), mel_filters(self._bands))
        level = op("Mul", op("Log", op("Max", mel, 1e-10)), 1 / np.log(10))
        level = op("Max", level, op("Sub", op("ReduceMax", level), 8.0))
        level = op("Div", op("Add", level, 4.0), 4.0)
        return self.finish({"y": op("Unsqueeze", op("Transpose", level, perm=[1, 0]), [0])})

    def stem(self) -> bytes:
        op, weights = self.op, self._weights
        kernel, bias = weights["encoder.conv1.weight"], weights["encoder.conv1.bias"]
        x = op("Gelu", op("Conv", self.input("x"), kernel, bias, pads=[1, 1]))
        # The second convolution, three frames wide with a stride of two, as one int8 product.
        x = op("Pad", op("Transpose", x, perm=[0, 2, 1]), [0, 1, 0, 0, 0, 0])
        taps = [
            op("Slice", x, [tap], [end], [1], [2]) for tap, end in enumerate([-1, 1 << 30, 1 << 30])
        ]
        x = op("Gelu", self._linear(op("Concat", *taps, axis=2), "encoder.conv2"))
        length = op("Shape", x, start=1, end=2)
        positions = op("Slice", weights["encoder.embed_positions.weight"], [0], length)
        return self.finish({"y": op("Add", x, positions)})

    def encoder_layer(self, layer: int) -> bytes:
        name = f"encoder.layers.{layer}"
        x = self.input("x")
        heard = self.op("MultiHeadAttention", *self._qkv(x, name), num_heads=self._heads)
        x = self.op("Add", x, self._linear(heard, f"{name}.self_attn.out_proj"))
        return self.finish({"y": self._feed_forward(x, name)})

    def memory(self) -> bytes:
        """What the decoder attends to: each layer's keys, then its values, (heads, time, 64)."""
        rows = int8.quantised_rows(self, self._norm(self.input("x"), "encoder.layer_norm"))
        return self.finish(
            {
                f"{kind}{layer}": self._by_head(
                    self._product(rows, f"decoder.layers.{layer}.encoder_attn.{kind}_proj")
                )
                for layer in range(self._decoder_layers)
                for kind in "kv"
            }
        )

    def decoder(self, alignment_heads: Sequence[Sequence[int]]) -> bytes:
        """Embedded tokens -> hidden states, the alignment heads' attention, and the new cache."""
        op = self.op
        x, mask, weight = self.input("x"), self.input("mask"), self.input("log_weights")
        cache, alignment = {}, []
        for layer in range(self._decoder_layers):
            name = f"decoder.layers.{layer}"
            query, *new = map(self._by_head, self._qkv(x, name))
            for kind, value in zip("kv", new, strict=True):
                past = self.input(f"past_{kind}{layer}")
                cache[f"present_{kind}{layer}"] = op("Concat", past, value, axis=1)
            read, _ = self._attend(query, *list(cache.values())[-2:], bias=mask)
            x = op("Add", x, self._linear(read, f"{name}.self_attn.out_proj"))

            normed = self._norm(x, f"{name}.encoder_attn_layer_norm")
            query = self._by_head(self._linear(normed, f"{name}.encoder_attn.q_proj"))
            keys, values = self.input(f"k{layer}"), self.input(f"v{layer}")
            heard, attention = self._attend(query, keys, values, bias=weight)
            x = op("Add", x, self._linear(heard, f"{name}.encoder_attn.out_proj"))
            if heads := [head for at, head in alignment_heads if at == layer]:
                alignment.append(op("Gather", attention, heads))
            x = self._feed_forward(x, name)
        hidden = self._norm(x, "decoder.layer_norm")
        return self.finish({"y": hidden, "attention": op("Concat", *alignment, axis=0), **cache})

    def logits(self) -> bytes:
        return self.finish({"y": self._linear(self.input("x"), "proj_out")})

    def _attend(self, query: str, keys: str, values: str, *, bias: str) -> tuple[str, str]:
        op = self.op
        scores = op("FusedMatMul", query, keys, transB=1, alpha=HEAD_WIDTH**-0.5)
        attention = op("Softmax", op("Add", scores, bias))
        read = op("Transpose", op("MatMul", attention, values), perm=[1, 0, 2])
        return op("Reshape", read, [1, -1, self._width]), attention

    def _by_head(self, x: str) -> str:
        return self.op(
            "Transpose", self.op("Reshape", x, [-1, self._heads, HEAD_WIDTH]), perm=[1, 0, 2]
        )

    def _qkv(self, x: str, layer: str) -> list[str]:
        rows = int8.quantised_rows(self, self._norm(x, f"{layer}.self_attn_layer_norm"))
        return [self._product(rows, f"{layer}.self_attn.{kind}_proj") for kind in "qkv"]

    def _feed_forward(self, x: str, layer: str) -> str:
        inner = self._linear(self._norm(x, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self.op("Add", x, self._linear(self.op("Gelu", inner), f"{layer}.fc2"))

    def _norm(self, x: str, name: str) -> str:
        weights = self._weights
        return self.op("LayerNormalization", x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def _linear(self, x: str, name: str) -> str:
        return self._product(int8.quantised_rows(self, x), name)

    def _product(self, rows: int8.Rows, name: str) -> str:
        weight: Floats = self._weights[f"{name}.weight"]  # (outputs, inputs) or (.., .., taps)
        y = int8.row_product(self, rows, weight.swapaxes(1, -1).reshape(len(weight), -1))
        bias = f"{name}.bias"
        return self.op("Add", y, self._weights[bias]) if bias in self._weights else y
