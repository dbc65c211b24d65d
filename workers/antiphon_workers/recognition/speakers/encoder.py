"""The speaker encoder: Resemble AI's three LSTM layers, trained with the GE2E loss."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.models import Floats
from antiphon_workers.models.spectrum import mel_filters, power_spectrum
from antiphon_workers.recognition.speakers.torch_file import read_tensors
from antiphon_workers.runtime.engine import EngineContext, Samples

_FILE = "resemblyzer/pretrained.pt"
_BANDS = 40
_LAYERS = 3
_WIDTH = 256
_POWER = 1e-3
"""It was trained on speech at -30 dBFS, and on power, not its logarithm, so the level matters."""

_LEAST_SAMPLES = 19_200
"""A shorter clip is repeated. Otherwise all short clips come out alike, whoever speaks."""


class Encoder(Protocol):
    def voiceprints(self, clips: Sequence[Samples]) -> Floats:
        """A unit vector for each clip of 0.1 to 3 s, whichever clips come with it."""


class Resemblyzer:
    def __init__(self, part: EngineContext) -> None:
        weights = read_tensors(part.folder / _FILE, "model_state")
        self._session = open_session(_graph(weights), part.threads)
        self._filters = mel_filters(_BANDS)

    def voiceprints(self, clips: Sequence[Samples]) -> Floats:
        clips = [np.tile(clip, -(-_LEAST_SAMPLES // len(clip))) for clip in clips]
        spectra = [power_spectrum(clip) * (_POWER / (np.mean(clip**2) + 1e-12)) for clip in clips]
        lengths = np.array([len(spectrum) for spectrum in spectra], np.int32)
        mels = np.zeros((lengths.max(), len(clips), _BANDS), np.float32)
        for index, spectrum in enumerate(spectra):
            mels[: len(spectrum), index] = spectrum @ self._filters
        (prints,) = self._session.run(None, {"mels": mels, "lengths": lengths})
        return np.asarray(prints / (np.linalg.norm(prints, axis=1, keepdims=True) + 1e-9))


def _graph(weights: dict[str, Floats]) -> bytes:
    def gates(name: str) -> Floats:
        """From torch's order to ONNX's, with an axis for the direction."""
        entry, forget, cell, output = np.split(weights[f"lstm.{name}"], 4)
        return np.concatenate([entry, output, forget, cell])[None]

    graph = Builder()
    x = graph.input("mels", ["frames", "clips", _BANDS])
    lengths = graph.input("lengths", ["clips"], np.int32)
    for n in range(_LAYERS):
        bias = np.hstack([gates(f"bias_ih_l{n}"), gates(f"bias_hh_l{n}")])
        layer = gates(f"weight_ih_l{n}"), gates(f"weight_hh_l{n}"), bias
        every, last = graph.ops("LSTM", 2, x, *layer, lengths, hidden_size=_WIDTH)
        x = graph.op("Squeeze", every, [1])
    linear = weights["linear.weight"], weights["linear.bias"]
    x = graph.op("Gemm", graph.op("Squeeze", last, [0]), *linear, transB=1)
    return graph.finish({"prints": graph.op("Relu", x)})
