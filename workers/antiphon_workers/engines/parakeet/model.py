"""Running Parakeet's graphs. An utterance's results don't depend on what it is run with."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.engines.parakeet.checkpoint import Shape
from antiphon_workers.engines.parakeet.search import Search
from antiphon_workers.models import Floats
from antiphon_workers.runtime.engine import Samples

STEM_FRAMES = 16
"""The stem's first layer makes 256 kB of each frame, so it is run on pieces that fit in a cache."""

_ATTENDING = ("by_content", "by_position", "keys", "values")


@dataclass
class Encoding:
    """An utterance on its way through the encoder."""

    x: Floats
    """At first its audio. Once it has begun, a row for each frame."""
    frames: int
    spans_left: int
    heard: Floats | None = None
    """What the last layer's attention gave."""

    @property
    def begun(self) -> bool:
        return self.x.ndim == 2

    @property
    def done(self) -> bool:
        return not self.spans_left

    def is_level_with(self, other: "Encoding") -> bool:
        return (self.begun, self.spans_left) == (other.begun, other.spans_left)


class Model:
    def __init__(self, folder: Path, shape: Shape, threads: int) -> None:
        self.shape = shape

        def session(name: str) -> onnxruntime.InferenceSession:
            return open_session(folder / f"{name}.onnx", threads)

        self._mel, self._stem = session("mel"), session("stem")
        self._attention, self._transducer = session("attention"), session("transducer")
        self._spans = [session(f"span-{span:02}") for span in range(shape.layers + 1)]
        self._positions = [np.load(folder / f"positions-{n:02}.npy") for n in range(shape.layers)]
        margin = shape.fft_samples - shape.window_samples
        window = np.hanning(shape.window_samples).astype(np.float32)
        self._window = np.pad(window, (margin // 2, margin - margin // 2))

    def mel(self, audio: Samples) -> Floats:
        """Of shape (columns, bands). The audio must fill at least one column."""
        shape = self.shape
        emphasised = np.append(audio[:1], audio[1:] - shape.preemphasis * audio[:-1])
        padded = np.pad(emphasised, shape.fft_samples // 2)
        columns = sliding_window_view(padded, shape.fft_samples)[:: shape.hop_samples][:-1]
        spectrum = np.fft.rfft(columns * self._window)
        power = np.asarray(spectrum.real**2 + spectrum.imag**2, np.float32)
        freedom = np.array([max(len(power) - 1, 1)], np.float32)
        mel: Floats = self._mel.run(None, {"power": power, "freedom": freedom})[0]
        return mel

    def _subsample(self, mel: Floats) -> Floats:
        each, pieces = self.shape.subsampling, []
        for start in range(0, len(mel), STEM_FRAMES * each):
            lead = min(start, each)  # A frame also hears the columns of the one before.
            piece = mel[None, None, start - lead : start + STEM_FRAMES * each]
            pieces.append(self._stem.run(None, {"mel": piece})[0][lead // each :])
        return np.concatenate(pieces)

    def encode(self, pack: Sequence[Encoding]) -> None:
        """Take utterances that have come equally far through the stem, or through one more span."""
        if not pack[0].begun:
            for each in pack:
                each.x = self._subsample(self.mel(each.x))
            return
        span, lengths = len(self._spans) - pack[0].spans_left, [each.frames for each in pack]
        ends = np.cumsum(lengths)
        inputs: dict[str, np.typing.NDArray[np.generic]] = {"x": _rows([each.x for each in pack])}
        if span:
            gaps = self.shape.kernel // 2 * np.repeat(np.arange(len(pack)), lengths)
            together = np.arange(ends[-1]) + gaps
            apart = np.full(together[-1] + 1, ends[-1])  # The graph adds a last row of zeros.
            apart[together] = np.arange(ends[-1])
            heard = _rows([each.heard for each in pack if each.heard is not None])
            inputs |= {"heard": heard, "apart": apart[None, None], "together": together}
        x, *attending = self._spans[span].run(None, inputs)
        for each, start, end in zip(pack, ends - lengths, ends, strict=True):
            each.x, each.spans_left = x[start:end], each.spans_left - 1
            each.heard = (
                self._attend(span, [a[start:end] for a in attending]) if attending else None
            )

    def search(self, searches: Sequence[Search]) -> None:
        """Advance each by one token or blank."""
        waiting = [(path, each.frames[path.frame]) for each in searches for path in each.waiting]
        inputs = {
            "tokens": np.array([path.token for path, _ in waiting]),
            "memory": np.array([path.memory for path, _ in waiting]),
            "frames": np.array([frame for _, frame in waiting]),
        }
        outputs, end = self._transducer.run(None, inputs), 0
        for each in searches:
            start, end = end, end + len(each.waiting)
            each.advance(*(output[start:end] for output in outputs))

    def _attend(self, layer: int, attending: Sequence[Floats]) -> Floats:
        frames, middle = len(attending[0]), self.shape.max_frames
        inputs = dict(zip(_ATTENDING, attending, strict=True))
        inputs["positions"] = self._positions[layer][middle - frames : middle + frames]
        by_head = {name: x.reshape(len(x), self.shape.heads, -1) for name, x in inputs.items()}
        heard: Floats = self._attention.run(None, by_head)[0]
        return heard


def _rows(parts: Sequence[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
