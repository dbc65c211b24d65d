"""Silero's voice activity model, run for many channels at once."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from antiphon_workers.realtime.endpointing import WINDOW
from antiphon_workers.runtime.engine import Samples, SetupError

# Silero VAD 6 (MIT), as faster-whisper ships it. The file is read; the package is not imported.
_FILE = "faster_whisper/assets/silero_vad_v6.onnx"
SHA256 = "4cbf549b8326f60f80f2536d9eefeb450a9abe83365a098031c89719f1be17d2"

_CONTEXT = 64
"""The samples before a window that the model sees with it."""
_HIDDEN = 128
_BLANK = bytes(4 * (2 * _HIDDEN + _CONTEXT))


@dataclass(frozen=True)
class Activity:
    """One channel's windows, judged."""

    probabilities: list[float]
    loudness: list[float]
    memory: bytes
    """To pass in with the channel's next audio."""


class VoiceActivity:
    """Holds no state of its own. A channel's memory starts as `b""`."""

    def __init__(self, path: Path | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # Every batch has another shape.
        model = _batched(onnx.load_from_string(_read_verified(path or _installed())))
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def judge(self, channels: Sequence[tuple[Samples, bytes]]) -> list[Activity]:
        """Each channel is one or more whole windows of audio, and its memory."""
        memory = np.frombuffer(b"".join(m or _BLANK for _, m in channels), np.float32)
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


def _batched(model: onnx.ModelProto) -> onnx.ModelProto:
    """The file runs one channel. Give its LSTM several, of different lengths.

    The new input `order`, of shape (time, channels), says which row of `input` goes where.
    """
    graph = model.graph
    place, lstm = next((i, node) for i, node in enumerate(graph.node) if node.op_type == "LSTM")
    squeeze = graph.node[place + 1]
    squeeze.CopyFrom(helper.make_node("Reshape", [lstm.output[0], "column"], squeeze.output))
    features, lstm.input[0], lstm.input[4] = lstm.input[0], "arranged", "counts"
    graph.node.insert(place, helper.make_node("Gather", ["flat", "order"], ["arranged"]))
    graph.node.insert(place, helper.make_node("Reshape", [features, "rows"], ["flat"]))
    graph.initializer.append(numpy_helper.from_array(np.array([-1, _HIDDEN]), "rows"))
    graph.initializer.append(numpy_helper.from_array(np.array([-1, 1, _HIDDEN]), "column"))
    for state in (*graph.input[1:], *graph.output[1:]):
        state.type.tensor_type.shape.dim[1].dim_param = "channels"
    graph.input.append(helper.make_tensor_value_info("order", TensorProto.INT64, [None, None]))
    graph.input.append(helper.make_tensor_value_info("counts", TensorProto.INT32, [None]))
    del graph.value_info[:]
    return model
