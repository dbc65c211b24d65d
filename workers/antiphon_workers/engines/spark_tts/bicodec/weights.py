"""BiCodec's tensors by their released names, and the plain layers that apply them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from antiphon_workers.runtime.engine import SetupError


@dataclass(frozen=True)
class Weights:
    """The tensors under one prefix. `weights / "name"` descends, as with a path."""

    tensors: Mapping[str, Tensor]
    prefix: str = ""

    @classmethod
    def load(cls, path: Path, device: str) -> "Weights":
        """Read a checkpoint as float32, folding each weight norm into its weight."""
        tensors = {
            name: tensor.to(device, torch.float32)
            for name, tensor in load_file(path).items()
            if not name.startswith("postnet.")  # It serves a training loss only.
        }
        for name in [name for name in tensors if name.endswith(".weight_v")]:
            weight = name.removesuffix("_v")
            direction, length = tensors.pop(name), tensors.pop(f"{weight}_g")
            tensors[weight] = direction * (length / direction.norm(dim=(1, 2), keepdim=True))
        return cls(tensors)

    def __truediv__(self, name: str | int) -> "Weights":
        return Weights(self.tensors, f"{self.prefix}{name}.")

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            raise SetupError(f"the BiCodec checkpoint lacks the tensor {self.prefix}{name}")
        return self.tensors[self.prefix + name]

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.tensors

    def numbered(self, member: str) -> Iterator["Weights"]:
        """The layers 0, 1, ... under this prefix, for as long as they have the tensor `member`."""
        index = 0
        while member in self / index:
            yield self / index
            index += 1

    def linear(self, x: Tensor) -> Tensor:
        """(..., channels) in and out. A convolution of width 1 is taken as the matrix it is."""
        bias = self.tensors.get(f"{self.prefix}bias")
        return functional.linear(x, self["weight"].flatten(1), bias)

    def conv(self, x: Tensor, dilation: int = 1) -> Tensor:
        """(batch, channels, time) in and out, padded to keep its length."""
        _, group_channels, width = self["weight"].shape
        return functional.conv1d(
            x,
            self["weight"],
            self["bias"],
            padding=dilation * (width // 2),
            dilation=dilation,
            groups=x.shape[1] // group_channels,
        )
