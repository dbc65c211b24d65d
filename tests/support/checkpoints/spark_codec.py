"""Random weights for BiCodec's decoding half, under the released names and at the released size."""

import math

import torch

RATES = (8, 5, 4, 2)
LEVELS = (4,) * 6
SEMANTIC_CODES = 8192

_KERNELS = (16, 11, 8, 4)
_FEATURES, _PRENET, _PRENET_INNER, _VOCODER = 1024, 384, 2048, 1536


def decoder_tensors() -> dict[str, torch.Tensor]:
    """Scaled so that signals keep their size from layer to layer, as in a trained model."""
    torch.manual_seed(0)
    tensors = {"quantizer.codebook.weight": torch.randn(SEMANTIC_CODES, 8)}

    def layer(name: str, *shape: int, gain: float = 1.0) -> None:
        tensors[f"{name}.weight"] = torch.randn(shape) * gain / math.sqrt(math.prod(shape[1:]))
        tensors[f"{name}.bias"] = torch.zeros(shape[0])

    def norm(name: str, conditioned: bool) -> None:
        if conditioned:
            layer(f"{name}.scale", _PRENET, _FEATURES)
            layer(f"{name}.shift", _PRENET, _FEATURES)
        else:
            tensors[f"{name}.weight"] = torch.ones(_PRENET)
            tensors[f"{name}.bias"] = torch.zeros(_PRENET)

    def backbone(name: str, depth: int, conditioned: bool) -> None:
        layer(f"{name}.embed", _PRENET, _PRENET, 7)
        norm(f"{name}.norm", conditioned)
        norm(f"{name}.final_layer_norm", conditioned=False)
        for block in (f"{name}.convnext.{index}" for index in range(depth)):
            layer(f"{block}.dwconv", _PRENET, 1, 7)
            norm(f"{block}.norm", conditioned)
            layer(f"{block}.pwconv1", _PRENET_INNER, _PRENET)
            layer(f"{block}.pwconv2", _PRENET, _PRENET_INNER)
            tensors[f"{block}.gamma"] = torch.full([_PRENET], 1 / depth)

    def snake(name: str, channels: int) -> None:
        tensors[f"{name}.alpha"] = torch.ones(1, channels, 1)

    layer("quantizer.out_project", _FEATURES, 8, 1)
    layer("speaker_encoder.quantizer.project_out", 128, len(LEVELS))
    layer("speaker_encoder.project", _FEATURES, 128 * 32)
    layer("prenet.linear_pre", _PRENET, _FEATURES)
    backbone("prenet.downsample.0.1", 2, conditioned=False)
    backbone("prenet.downsample.1.1", 2, conditioned=False)
    backbone("prenet.vocos_backbone", 12, conditioned=True)
    layer("prenet.linear", _FEATURES, _PRENET)

    layer("decoder.model.0", _VOCODER, _FEATURES, 7)
    channels = _VOCODER
    for index, kernel in enumerate(_KERNELS, start=1):
        block = f"decoder.model.{index}.block"
        snake(f"{block}.0", channels)
        layer(f"{block}.1", channels, channels // 2, kernel)  # transposed: inputs come first
        channels //= 2
        tensors[f"{block}.1.bias"] = torch.zeros(channels)
        for unit in (f"{block}.{number}.block" for number in (2, 3, 4)):
            snake(f"{unit}.0", channels)
            layer(f"{unit}.1", channels, channels, 7)
            snake(f"{unit}.2", channels)
            layer(f"{unit}.3", channels, channels, 1, gain=0.3)
    snake("decoder.model.5", channels)
    layer("decoder.model.6", 1, channels, 7, gain=0.2)
    return tensors
