"""Kokoro's generator, an iSTFTNet: from 80 frames of features a second, and a tone, to audio."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from onnxruntime import InferenceSession

from antiphon_workers.engines.kokoro.arithmetic import (
    Arithmetic,
    DirectFilter,
    Filter,
    Int8Filter,
    SpectralFilter,
)
from antiphon_workers.engines.kokoro.layers import Layer, Norm, Signal
from antiphon_workers.models import Floats
from antiphon_workers.models.tensors import Tensors

SAMPLE_RATE_HZ = 24_000
FRAME_SAMPLES = 300

_FFT, _HOP = 20, 5
_BINS = _FFT // 2 + 1
_DILATIONS = (1, 3, 5)
# By channels and taps. A longer tile takes fewer products, but more weights from memory.
_TILES = {(256, 3): 8, (256, 7): 16, (256, 11): 24, (128, 3): 8, (128, 7): 16, (128, 11): 24}


class Generator:
    """The network's layers. It holds nothing of any sentence."""

    def __init__(self, weights: Tensors, spectrum: InferenceSession, *, int8: bool) -> None:
        self.arithmetic = Arithmetic()
        self._int8 = int8
        self._weights = weights
        self.features = Signal(channels=512, rows_a_frame=1)
        self.source = Signal(channels=1, rows_a_frame=FRAME_SAMPLES, extra_rows=_FFT)
        """Harmonics of the pitch, as one waveform."""
        tone = Layer(
            channels=2 * _BINS,
            rows_a_frame=FRAME_SAMPLES // _HOP,
            extra_rows=1,
            sources=(self.source,),
            filter=_Spectrum(spectrum),
            stride=_HOP,
        )

        x: tuple[Signal, ...] = (self.features,)
        for stage, factor in enumerate((10, 6)):
            excitation = self._from_tone(f"noise_convs.{stage}", tone, x[0].rows_a_frame * factor)
            excitation = self._block(f"noise_res.{stage}", excitation)
            mixed = self._upsampled(f"ups.{stage}", x, excitation)
            x = tuple(self._block(f"resblocks.{3 * stage + index}", mixed) for index in range(3))
        self.audio = self._inverse_transform(self._to_spectrum("conv_post", x))

    def _from_tone(self, name: str, tone: Layer, rows_a_frame: int) -> Layer:
        weight = self._weights[f"{name}.weight"]
        stride = tone.rows_a_frame // rows_a_frame
        return Layer(
            channels=len(weight),
            rows_a_frame=rows_a_frame,
            extra_rows=tone.extra_rows // stride,
            sources=(tone,),
            filter=DirectFilter(self.arithmetic, weight, stride),
            padding=stride // 2,
            stride=stride,
            bias=self._weights[f"{name}.bias"],
        )

    def _block(self, name: str, x: Layer) -> Layer:
        """A norm removes any constant from its input, so the biases are only added at the end."""
        for index, dilation in enumerate(_DILATIONS):
            inner = self._convolution(name, f"1.{index}", x, dilation)
            x = replace(self._convolution(name, f"2.{index}", inner, 1), residual=x)
        biases = [self._weights[f"{name}.convs2.{index}.bias"] for index in range(len(_DILATIONS))]
        return replace(x, bias=np.sum(biases, axis=0))

    def _convolution(self, block: str, place: str, x: Layer, dilation: int) -> Layer:
        weights = self._weights
        alpha = weights[f"{block}.alpha{place}"].ravel()
        weight = weights[f"{block}.convs{place}.weight"] / alpha[:, None]
        style = f"{block}.adain{place}.fc"
        norm = Norm(weights[f"{style}.weight"], weights[f"{style}.bias"], alpha)
        convolution: Filter = (
            Int8Filter(weight, dilation, norm.ranges())
            if self._int8
            else SpectralFilter(self.arithmetic, weight, dilation, _TILES[weight.shape[1:]])
        )
        return Layer(
            channels=x.channels,
            rows_a_frame=x.rows_a_frame,
            extra_rows=x.extra_rows,
            sources=(x,),
            norm=norm,
            filter=convolution,
            padding=convolution.span // 2,
        )

    def _upsampled(self, name: str, x: tuple[Signal, ...], excitation: Layer) -> Layer:
        """Of the mean of `x`."""
        factor = excitation.rows_a_frame // x[0].rows_a_frame
        weight = _by_phase(self._weights[f"{name}.weight"] / np.float32(len(x)), factor)
        return Layer(
            channels=excitation.channels,
            rows_a_frame=excitation.rows_a_frame,
            extra_rows=excitation.extra_rows,
            sources=x,
            activation=_leaky(0.1),
            filter=DirectFilter(self.arithmetic, weight),
            padding=1,
            upsampling=factor,
            trimmed=factor // 2 - excitation.extra_rows,
            mirrored=bool(excitation.extra_rows),
            bias=self._weights[f"{name}.bias"],
            residual=excitation,
        )

    def _to_spectrum(self, name: str, x: tuple[Signal, ...]) -> Layer:
        """Of the mean of `x`."""
        weight = self._weights[f"{name}.weight"] / np.float32(len(x))
        spectral = SpectralFilter(self.arithmetic, weight, 1, _TILES[weight.shape[1:]])
        return Layer(
            channels=2 * _BINS,
            rows_a_frame=x[0].rows_a_frame,
            extra_rows=x[0].extra_rows,
            sources=x,
            activation=_leaky(0.01),
            filter=spectral,
            padding=spectral.span // 2,
            bias=self._weights[f"{name}.bias"],
        )

    def _inverse_transform(self, spectrum: Layer) -> Layer:
        overlap = _FFT // _HOP
        weight = _by_phase(self._weights["istft.stft.weight"] * overlap, _HOP)
        return Layer(
            channels=1,
            rows_a_frame=FRAME_SAMPLES,
            sources=(spectrum,),
            activation=_cartesian,
            filter=DirectFilter(self.arithmetic, weight),
            padding=overlap - 1,
            upsampling=_HOP,
            trimmed=_FFT // 2,
        )


class _Spectrum:
    """The source's magnitudes and angles, by the released graph's own operators."""

    span, grain = _FFT, 1

    def __init__(self, session: InferenceSession) -> None:
        self._session = session

    def __call__(self, x: Floats) -> Floats:
        spectrum: Floats = self._session.run(None, {"source": x.reshape(1, -1)})[0][0]
        return spectrum.T


def _by_phase(weight: Floats, factor: int) -> Floats:
    """A transposed convolution's weight as an ordinary one's, which makes `factor` rows a step."""
    inputs, outputs, _ = weight.shape
    phases = weight.reshape(inputs, outputs, -1, factor)[:, :, ::-1]
    return phases.transpose(3, 1, 0, 2).reshape(factor * outputs, inputs, -1)


def _leaky(slope: float) -> Callable[[Floats], Floats]:
    return lambda x: np.maximum(x, x * np.float32(slope))


def _cartesian(x: Floats) -> Floats:
    magnitude, angle = np.exp(x[:, :_BINS]), np.sin(x[:, _BINS:])
    parts: Floats = np.hstack([magnitude * np.cos(angle), magnitude * np.sin(angle)])
    return parts
