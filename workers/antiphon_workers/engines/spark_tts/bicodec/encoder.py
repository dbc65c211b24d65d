"""Audio to tokens, for cloning a voice."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from antiphon_workers.engines.spark_tts.bicodec import convnext
from antiphon_workers.engines.spark_tts.bicodec.decoder import place_values
from antiphon_workers.engines.spark_tts.bicodec.weights import Weights
from antiphon_workers.models.spectrum import mel_filters

_ATTENTION_HEADS = 8
"""Fixed in the makers' code; neither the configuration nor a tensor's shape gives it."""


@dataclass(frozen=True)
class MelConfig:
    """`mel_params` in BiCodec's configuration."""

    sample_rate: int
    n_fft: int
    win_length: int
    hop_length: int
    mel_fmin: float
    mel_fmax: float | None
    num_mels: int


def semantic_tokens(weights: Weights, features: Tensor) -> list[int]:
    """What is said, from wav2vec 2.0 features of shape (1, time, channels)."""
    encoder, quantizer = weights / "encoder", weights / "quantizer"
    x = convnext.backbone(encoder / "encoder", features)
    x = (encoder / "project").linear(convnext.resampling_stages(encoder / "downsample", x))
    codes = functional.normalize(quantizer["codebook.weight"])
    tokens: list[int] = ((quantizer / "in_project").linear(x[0]) @ codes.T).argmax(1).tolist()
    return tokens


def global_tokens(
    weights: Weights, audio: Tensor, mel: MelConfig, levels: Sequence[int]
) -> list[int]:
    """Who says it, from samples of shape (time,)."""
    weights = weights / "speaker_encoder"
    frames = _speaker_frames(weights / "speaker_encoder", _mel_spectrogram(audio, mel)[None])
    latents = _perceive(weights / "perceiver_sampler", frames[0].T)
    x = (weights / "quantizer.project_in").linear(latents)
    # Finite scalar quantisation: squash each dimension so that it rounds to one of its levels.
    counts = torch.tensor(levels, device=x.device)
    half_range = (counts - 1) * 1.001 / 2
    offset = (1 - counts % 2) / 2
    bounded = (x + (offset / half_range).atanh()).tanh() * half_range - offset
    digits = bounded.round().long() + counts // 2
    tokens: list[int] = (digits * place_values(counts)).sum(1).tolist()
    return tokens


def _mel_spectrogram(audio: Tensor, mel: MelConfig) -> Tensor:
    """Magnitudes, not their logarithms, of shape (mels, time)."""
    window = torch.hann_window(mel.win_length, device=audio.device)
    spectrum = torch.stft(
        audio, mel.n_fft, mel.hop_length, mel.win_length, window, return_complex=True
    )
    filters = mel_filters(mel.num_mels, mel.n_fft, mel.sample_rate, mel.mel_fmin, mel.mel_fmax)
    return torch.from_numpy(filters.T).to(audio) @ spectrum.abs()


def _speaker_frames(weights: Weights, x: Tensor) -> Tensor:
    """ECAPA-TDNN up to its pooling, which tokens don't use. (1, channels, time) in and out."""
    x = _conv_relu_norm(weights / "layer1.conv", weights / "layer1.bn", x)
    outputs = []
    for dilation in (2, 3, 4):
        block = weights / f"layer{dilation}.se_res2block"
        y = _conv_relu_norm(block / "0.conv", block / "0.bn", x)
        y = _cascade(block / 1, y, dilation)
        y = _conv_relu_norm(block / "2.conv", block / "2.bn", y)
        gate = (block / "3.linear2").linear((block / "3.linear1").linear(y.mean(2)).relu())
        x = x + y * gate.sigmoid()[..., None]
        outputs.append(x)
    return (weights / "conv").conv(torch.cat(outputs, 1)).relu()


def _cascade(weights: Weights, x: Tensor, dilation: int) -> Tensor:
    """Res2Net: each group of channels also gets the result of the one before. The last passes."""
    groups = list(x.split(weights["convs.0.bias"].shape[0], 1))
    for index, conv in enumerate((weights / "convs").numbered("bias")):
        group = groups[index] + groups[index - 1] if index else groups[index]
        groups[index] = _conv_relu_norm(conv, weights / "bns" / index, group, dilation)
    return torch.cat(groups, 1)


def _conv_relu_norm(conv: Weights, norm: Weights, x: Tensor, dilation: int = 1) -> Tensor:
    statistics = norm["running_mean"], norm["running_var"], norm["weight"], norm["bias"]
    return functional.batch_norm(conv.conv(x, dilation).relu(), *statistics)


def _perceive(weights: Weights, frames: Tensor) -> Tensor:
    """Learned queries attend to themselves and the frames: (time, channels) to (tokens, latent)."""
    frames = (weights / "proj_context").linear(frames)
    x = weights["latents"]
    for layer in (weights / "layers").numbered("0.to_q.weight"):
        keys, values = (layer / "0.to_kv").linear(torch.cat([x, frames])).chunk(2, 1)
        heads = (
            part.unflatten(1, (_ATTENTION_HEADS, -1)).transpose(0, 1)
            for part in ((layer / "0.to_q").linear(x), keys, values)
        )
        attended = functional.scaled_dot_product_attention(*heads)
        x = x + (layer / "0.to_out").linear(attended.transpose(0, 1).flatten(1))
        value, gate = (layer / "1.0").linear(x).chunk(2, 1)
        x = x + (layer / "1.2").linear(value * functional.gelu(gate))
    return functional.normalize(x) * x.shape[1] ** 0.5 * weights["norm.gamma"]
