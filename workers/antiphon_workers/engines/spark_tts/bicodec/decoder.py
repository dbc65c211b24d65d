"""Tokens to audio, for a batch of windows."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from antiphon_workers.engines.spark_tts.bicodec import convnext
from antiphon_workers.engines.spark_tts.bicodec.weights import Weights

_DILATIONS = (1, 3, 9)
_CONV_REACH = 3
"""Every convolution that looks sideways is 7 wide."""


class Decoder:
    """A prenet at the token rate, then a vocoder that upsamples by each of `rates` in turn.

    The prenet looks far (57 tokens each way) and is a twentieth of the work. The vocoder looks
    10 tokens, and less after each upsampling. So context is shed as soon as no later layer can
    see it, which changes no sample and makes a wide context cheap.
    """

    def __init__(self, weights: Weights, rates: Sequence[int], levels: Sequence[int]) -> None:
        """`levels` are those of the scalar quantiser behind the global tokens."""
        self._weights = weights
        self._rates = rates
        self._device = weights["quantizer.codebook.weight"].device
        self._levels = torch.tensor(levels, device=self._device)
        self._reach_tokens = _reach_tokens(rates)

    def decode(
        self, voices: Sequence[Sequence[int]], windows: Sequence[Sequence[int]], keep: range
    ) -> NDArray[np.float32]:
        """The audio of the tokens at `keep` in each window, of shape (batch, samples).

        A voice is its global tokens. The windows are semantic tokens, and are equally long.
        """
        with torch.inference_mode():
            speaker = self._speaker(torch.tensor(voices, device=self._device))
            features = self._prenet(torch.tensor(windows, device=self._device), speaker)
            audio: NDArray[np.float32] = self._vocoder(features.mT, keep).cpu().numpy()
        return audio

    def _speaker(self, tokens: Tensor) -> Tensor:
        """(batch, tokens) to (batch, 1, channels). A token is a number with a digit per level."""
        weights = self._weights / "speaker_encoder"
        digits = tokens[..., None] // place_values(self._levels) % self._levels
        latents = (weights / "quantizer.project_out").linear(digits / (self._levels // 2) - 1)
        return (weights / "project").linear(latents.mT.flatten(1))[:, None]

    def _prenet(self, tokens: Tensor, speaker: Tensor) -> Tensor:
        """(batch, time) to (batch, time, channels)."""
        quantizer, prenet = self._weights / "quantizer", self._weights / "prenet"
        x = (quantizer / "out_project").linear(quantizer["codebook.weight"][tokens])
        x = convnext.resampling_stages(prenet / "downsample", (prenet / "linear_pre").linear(x))
        x = convnext.backbone(prenet / "vocos_backbone", x, speaker)
        return (prenet / "linear").linear(x) + speaker

    def _vocoder(self, x: Tensor, keep: range) -> Tensor:
        """(batch, channels, time) to (batch, samples)."""
        layers = self._weights / "decoder.model"
        first_token, frames_per_token = 0, 1

        def shed(x: Tensor, reach_tokens: int) -> Tensor:
            nonlocal first_token
            start = max(0, keep.start - reach_tokens - first_token)
            stop = keep.stop + reach_tokens - first_token
            first_token += start
            return x[..., start * frames_per_token : stop * frames_per_token]

        x = (layers / 0).conv(shed(x, self._reach_tokens[0] + _CONV_REACH))
        for index, rate in enumerate(self._rates):
            x = _upsample(layers / (index + 1) / "block", shed(x, self._reach_tokens[index]), rate)
            frames_per_token *= rate
        last = len(self._rates) + 1
        x = (layers / (last + 1)).conv(_snake(layers / last, x))
        return shed(x, 0)[:, 0].tanh()


def place_values(levels: Tensor) -> Tensor:
    """What each digit of a global token counts for, least significant first."""
    return levels.cumprod(0) // levels


def _reach_tokens(rates: Sequence[int]) -> list[int]:
    """How far to either side the output depends on the input of each upsampling block."""
    reach = []
    frames = _CONV_REACH
    for index in reversed(range(len(rates))):
        # The transposed convolution is about two strides wide, so it adds one input frame.
        frames = math.ceil((frames + _CONV_REACH * sum(_DILATIONS)) / rates[index]) + 1
        reach.append(math.ceil(frames / math.prod(rates[:index])))
    return reach[::-1]


def _upsample(block: Weights, x: Tensor, rate: int) -> Tensor:
    kernel, bias = block["1.weight"], block["1.bias"]
    padding = (kernel.shape[-1] - rate) // 2
    x = functional.conv_transpose1d(_snake(block / 0, x), kernel, bias, rate, padding)
    for index, dilation in enumerate(_DILATIONS, start=2):
        unit = block / index / "block"
        y = (unit / 1).conv(_snake(unit / 0, x), dilation)
        x = (unit / 3).conv(_snake(unit / 2, y)).add_(x)
    return x


def _snake(weights: Weights, x: Tensor) -> Tensor:
    """x + sin²(αx) / α, with one temporary."""
    alpha = weights["alpha"]
    return (alpha * x).sin_().square_().div_(alpha + 1e-9).add_(x)
