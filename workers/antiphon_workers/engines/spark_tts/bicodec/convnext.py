"""The ConvNeXt stacks on either side of the semantic quantiser. Shapes: (batch, time, channels)."""

from torch import Tensor
from torch.nn import functional

from antiphon_workers.engines.spark_tts.bicodec.weights import Weights


def backbone(weights: Weights, x: Tensor, speaker: Tensor | None = None) -> Tensor:
    """One stack. With `speaker`, (batch, 1, channels), that sets its norms' scales and shifts."""
    x = _norm(weights / "norm", (weights / "embed").conv(x.mT).mT, speaker)
    for block in (weights / "convnext").numbered("gamma"):
        y = _norm(block / "norm", (block / "dwconv").conv(x.mT).mT, speaker)
        y = (block / "pwconv2").linear(functional.gelu((block / "pwconv1").linear(y)))
        x = x.addcmul(block["gamma"], y)
    return _norm(weights / "final_layer_norm", x, None)


def resampling_stages(weights: Weights, x: Tensor) -> Tensor:
    """The stages that could change the frame rate. The released model has them all at ratio 1."""
    for stage in weights.numbered("1.embed.weight"):
        # A resampler sums three branches, and at ratio 1 each is the identity.
        x = backbone(stage / 1, 3 * x)
    return x


def _norm(weights: Weights, x: Tensor, speaker: Tensor | None) -> Tensor:
    if speaker is None:
        scale, shift = weights["weight"], weights["bias"]
    else:
        scale, shift = (weights / "scale").linear(speaker), (weights / "shift").linear(speaker)
    return shift.addcmul(functional.layer_norm(x, x.shape[-1:], eps=1e-6), scale)
