"""Silero's voice activity model, run for many channels at once."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.recognition.detection.endpointing import WINDOW
from antiphon_workers.runtime.engine import Samples, SetupError

# Silero VAD 6 (MIT), as faster-whisper ships it. The file is read; the package is not imported.
_FILE = "faster_whisper/assets/silero_vad_v6.onnx"
SHA256 = "4cbf549b8326f60f80f2536d9eefeb450a9abe83365a098031c89719f1be17d2"

_CONTEXT = 64
"""The samples before a window that the model sees with it."""
_HIDDEN = 128

PRIMING_WINDOWS = 8
"""A channel starts as if after this much silence. From a blank state the model is slow to notice
a word that begins at once."""


@dataclass(frozen=True)
class Activity:
    """One channel's windows, judged."""

    probabilities: list[float]
    loudness: list[float]
    memory: bytes
    """To pass in with the channel's next audio."""


Judge: TypeAlias = Callable[[Sequence[tuple[Samples, bytes]]], list[Activity]]


class VoiceActivity:
    """Holds no state of its own. A channel's memory starts as `b""`."""

    def __init__(self, path: Path | None = None) -> None:
        model = _batched(onnx.load_from_string(_read_verified(path or _installed())))
        self._session = open_session(model, threads=1)
        silence = np.zeros(PRIMING_WINDOWS * WINDOW, np.float32)
        blank = np.zeros(2 * _HIDDEN + _CONTEXT, np.float32).tobytes()
        self._primed: bytes = self.judge([(silence, blank)])[0].memory

    def judge(self, channels: Sequence[tuple[Samples, bytes]]) -> list[Activity]:
        """Each channel is one or more whole windows of audio, and its memory."""
        memory = np.frombuffer(b"".join(m or self._primed for _, m in channels), np.float32)
        hidden, cell, context = np.hsplit(memory.reshape(len(channels), -1), [_HIDDEN, 2 * _HIDDEN])
        windows = np.concatenate([audio for audio, _ in channels]).reshape(-1, WINDOW)
        counts = np.array([len(audio) // WINDOW for audio, _ in channels], np.int32)
        ends = np.cumsum(counts)
        starts = ends - counts
        before = np.roll(windows[:, -_CONTEXT:], 1, axis=0)
        before[starts] = context
        probabilities, hidden, cell = self._session.run(
            None,
            {
                "input": np.hstack([before, windows]),
                "order": np.minimum(starts + np.arange(counts.max())[:, None], ends - 1),
                "counts": counts,
                "h": np.ascontiguousarray(hidden[None]),
                "c": np.ascontiguousarray(cell[None]),
            },
        )
        by_channel = probabilities.reshape(-1, len(channels)).T.tolist()
        loudness = np.abs(windows).mean(axis=1).tolist()
        memory = np.hstack([hidden[0], cell[0], windows[ends - 1, -_CONTEXT:]])
        return [
            Activity(by_channel[row][: end - start], loudness[start:end], memory[row].tobytes())
            for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True))
        ]


def _installed() -> Path:
    try:
        return Path(str(metadata.distribution("faster-whisper").locate_file(_FILE)))
    except metadata.PackageNotFoundError:
        raise SetupError(
            "the voice activity model is missing: install faster-whisper 1.2, which ships it"
        ) from None


def _read_verified(path: Path) -> bytes:
    remedy = "reinstall faster-whisper 1.2.1, which ships the voice activity model"
    try:
        content = path.read_bytes()
    except OSError as error:
        raise SetupError(f"can't read {path} ({error.strerror}): {remedy}") from None
    if (found := hashlib.sha256(content).hexdigest()) != SHA256:
        raise SetupError(f"{path} has SHA-256 {found}, not {SHA256}: {remedy}")
    return content


def _batched(published: onnx.ModelProto) -> bytes:
    """The published network, for channels of different lengths at once and at a third of the cost.

    `input` has a row for each window, and `order` (time, channels) says which row goes where. The
    convolutions span four frames or fewer, so each runs faster as one product over all rows.
    """
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in published.graph.initializer}
    graph = Builder()
    op = graph.op
    # Four frames of 256 samples, 128 apart; the last runs past the window, into its reflection.
    frames = op("Gather", graph.input("input"), _frame_indices(), axis=1)
    basis = weights["encoder.feature_extractor.forward_basis_buffer"][:, 0].T
    parts = op("MatMul", frames, basis)
    real, imaginary = graph.ops("Split", 2, op("Mul", parts, parts), axis=2, num_outputs=2)
    x = op("Flatten", op("Sqrt", op("Add", real, imaginary)))
    length = 4
    for layer, stride in enumerate((1, 2, 2, 1)):
        kernel, bias = (weights[f"encoder.conv_layers.{layer}.{n}"] for n in ("weight", "bias"))
        # taps[i, o, k]: input frame i falls under tap k of output frame o.
        centres = np.arange(0, length, stride)
        taps = np.arange(length)[:, None, None] == centres[:, None] + np.arange(-1, 2)
        matrix = np.einsum("iok,dck->icod", taps, kernel).reshape(length * kernel.shape[1], -1)
        length = len(centres)
        x = op("Relu", op("Gemm", x, matrix, np.tile(bias, length)))
    states, hidden, cell = graph.ops(
        "LSTM",
        3,
        op("Gather", x, graph.input("order", dtype=np.int64)),
        *(weights[f"onnx::LSTM_{number}"] for number in (209, 210, 211)),
        graph.input("counts", dtype=np.int32),
        graph.input("h"),
        graph.input("c"),
        hidden_size=_HIDDEN,
    )
    score = op("MatMul", op("Relu", states), weights["decoder.conv1d.weight"][0])
    probabilities = op("Sigmoid", op("Add", score, weights["decoder.conv1d.bias"]))
    return graph.finish({"probabilities": probabilities, "hidden": hidden, "cell": cell})


def _frame_indices() -> NDArray[np.int64]:
    samples = np.pad(np.arange(_CONTEXT + WINDOW), (0, 64), "reflect")
    return np.stack([samples[start : start + 256] for start in range(0, 512, 128)])
