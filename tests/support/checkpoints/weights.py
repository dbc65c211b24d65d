"""Random tensors that keep activations near unit size, so that every part of a model matters."""

import math

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

BFLOAT16 = ml_dtypes.bfloat16


class Weights:
    def __init__(self, seed, dtype=np.float32):
        self.tensors = {}
        self._random = np.random.default_rng(seed)
        self._dtype = dtype

    def normal(self, name, *shape, mean=0.0, deviation=1.0):
        values = self._random.standard_normal(shape, np.float32)
        values *= deviation
        values += mean
        self.tensors[name] = values.astype(self._dtype)

    def scale(self, name, width, mean=1.0):
        self.normal(name, width, mean=mean, deviation=0.15 * mean)

    def layer(self, name, outputs, *inputs, bias=True, gain=1.0):
        """A linear layer or, with the kernel's size after the inputs, a convolution."""
        deviation = gain / math.sqrt(math.prod(inputs))
        self.normal(f"{name}.weight", outputs, *inputs, deviation=deviation)
        if bias:
            self.normal(f"{name}.bias", outputs, deviation=0.1 * gain)

    def layer_norm(self, name, width):
        self.scale(f"{name}.weight", width)
        self.normal(f"{name}.bias", width, deviation=0.1)

    def attention(self, name, config):
        width, head = config["hidden_size"], config["head_dim"]
        queries, keys = config["num_attention_heads"] * head, config["num_key_value_heads"] * head
        for part, outputs in (("q", queries), ("k", keys), ("v", keys)):
            self.layer(f"{name}.{part}_proj", outputs, width, bias=False)
        self.layer(f"{name}.o_proj", width, queries, bias=False)

    def gated_layer(self, name, config):
        """A transformer layer with RMS norms and a gated feed-forward network."""
        width, inner = config["hidden_size"], config["intermediate_size"]
        self.attention(f"{name}.self_attn", config)
        self.layer(f"{name}.mlp.gate_proj", inner, width, bias=False)
        self.layer(f"{name}.mlp.up_proj", inner, width, bias=False)
        self.layer(f"{name}.mlp.down_proj", width, inner, bias=False)
        self.scale(f"{name}.input_layernorm.weight", width)
        self.scale(f"{name}.post_attention_layernorm.weight", width)

    def qwen3_decoder(self, name, config):
        for index in range(config["num_hidden_layers"]):
            layer = f"{name}.layers.{index}"
            self.gated_layer(layer, config)
            # Above 1, so that attention singles out positions rather than averaging over them.
            self.scale(f"{layer}.self_attn.q_norm.weight", config["head_dim"], mean=1.3)
            self.scale(f"{layer}.self_attn.k_norm.weight", config["head_dim"], mean=1.3)
        self.scale(f"{name}.norm.weight", config["hidden_size"])

    def save(self, path):
        save_file(self.tensors, path, metadata={"format": "pt"})
