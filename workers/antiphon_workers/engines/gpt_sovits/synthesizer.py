"""SoVITS, which turns semantic tokens into audio.

Its encoder attends over the whole segment, so it starts once the last token is drawn. The vocoder,
which is most of the cost, is convolutional, and runs a window at a time.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch

from antiphon_workers.runtime.engine import Samples

_FIRST_WINDOW_FRAMES, _WINDOW_FRAMES = 40, 80
"""A frame is 20 ms. Longer windows spend less on context, and hold up other requests longer."""


class Synthesizer:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._context_frames = _reach_frames(model.dec)

    def latents(
        self,
        tokens: torch.Tensor,
        phonemes: list[int],
        timbre: torch.Tensor,
        *,
        speed: float,
        noise_scale: float,
        seed: int,
    ) -> torch.Tensor:
        """The vocoder's input, of shape (1, channels, frames)."""
        model = self._model
        content = model.quantizer.decode(tokens[None, None]).repeat_interleave(2, dim=-1)
        style = model.ge_to512(timbre.mT).mT if model.is_v2pro else timbre
        mean, log_spread, mask = model.enc_p.infer(content, torch.tensor([phonemes]), style, speed)
        noise = torch.randn(mean.shape, generator=torch.Generator().manual_seed(seed))
        return model.flow(mean + noise * log_spread.exp() * noise_scale, mask, timbre)

    def windows(self, latents: torch.Tensor) -> Iterator[range]:
        frames = latents.shape[-1]
        starts = [0, *range(_FIRST_WINDOW_FRAMES, frames - self._context_frames, _WINDOW_FRAMES)]
        return map(range, starts, [*starts[1:], frames])

    def audio(self, latents: torch.Tensor, timbre: torch.Tensor, window: range) -> Samples:
        """The samples that decoding all the frames at once would give for this window."""
        first = max(0, window.start - self._context_frames)
        wave = self._model.dec(latents[..., first : window.stop + self._context_frames], g=timbre)
        frames = wave.view(-1, self._model.samples_per_frame)
        samples: Samples = frames[window.start - first : window.stop - first].flatten().numpy()
        return samples


def _reach_frames(vocoder: Any) -> int:
    """How many frames to either side can affect a sample."""

    def reach(module: Any) -> int:
        convolutions = (m for m in module.modules() if isinstance(m, torch.nn.Conv1d))
        return sum(m.dilation[0] * (m.kernel_size[0] // 2) for m in convolutions)

    frames, rate, kernels = float(reach(vocoder.conv_pre)), 1, vocoder.num_kernels
    for index, upsampling in enumerate(vocoder.ups):
        rate *= upsampling.stride[0]
        blocks = vocoder.resblocks[index * kernels : (index + 1) * kernels]
        frames += (upsampling.padding[0] + upsampling.stride[0] + max(map(reach, blocks))) / rate
    return math.ceil(frames + reach(vocoder.conv_post) / rate)
