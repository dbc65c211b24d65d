"""Makes frames of codes: the talker picks each frame's first, and the code predictor the rest."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.backends.onnx.graph import Precision, Projection, write_linear
from antiphon_workers.backends.onnx.qwen3.cache import Cache
from antiphon_workers.backends.onnx.qwen3.decoder import Decoder
from antiphon_workers.backends.onnx.qwen3.layers import write_decoder
from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3.shape import DecoderShape
from antiphon_workers.models.qwen3_tts.checkpoint import Checkpoint
from antiphon_workers.models.tensors import Tensors

Codes: TypeAlias = NDArray[np.int64]
"""(frames, code groups)"""

MAX_BATCH = 8
"""By here, arithmetic rather than reading the weights sets the pace, so more gains little."""

MAX_POSITIONS = 2048
"""A prompt and its frames: over two minutes of speech, in 470 MB of keys and values."""

_PREDICTOR = "talker.code_predictor"


def write_talker(
    folder: Path, checkpoint: Checkpoint, tensors: Tensors, precision: Precision
) -> None:
    talker, predictor = _shapes(checkpoint)
    write_decoder(folder / "talker.onnx", tensors, "talker.model", talker, precision)
    write_decoder(folder / "predictor.onnx", tensors, f"{_PREDICTOR}.model", predictor, precision)
    write_linear(folder / "head_0.onnx", precision, tensors["talker.codec_head.weight"])
    for group in range(1, checkpoint.talker["num_code_groups"]):
        head = tensors[f"{_PREDICTOR}.lm_head.{group - 1}.weight"]
        write_linear(folder / f"head_{group}.onnx", precision, head)
    if talker.width != predictor.width:
        name = f"{_PREDICTOR}.small_to_mtp_projection"
        weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
        write_linear(folder / "narrow.onnx", precision, weight, bias)


class Talker:
    def __init__(
        self, folder: Path, checkpoint: Checkpoint, tensors: Tensors, threads: int
    ) -> None:
        talker, predictor = _shapes(checkpoint)
        groups = checkpoint.talker["num_code_groups"]
        self.decoder = Decoder(
            folder / "talker.onnx",
            talker,
            threads=threads,
            max_batch=MAX_BATCH,
            capacity=MAX_POSITIONS,
        )
        self._predictor = Decoder(
            folder / "predictor.onnx",
            predictor,
            threads=threads,
            max_batch=MAX_BATCH,
            capacity=groups,
        )
        # These are so small that waking a second thread would cost what it saves.
        self.heads = [Projection(folder / f"head_{group}.onnx", 1) for group in range(groups)]
        """From a hidden state to logits, for each code group."""
        self._narrow = (
            Projection(folder / "narrow.onnx", 1) if talker.width != predictor.width else None
        )
        self._embeddings = [tensors["talker.model.codec_embedding.weight"]] + [
            tensors[f"{_PREDICTOR}.model.codec_embedding.{index}.weight"]
            for index in range(groups - 1)
        ]

    def complete(
        self, hidden: Floats, first_codes: Sequence[int], choose: Callable[[Floats], Sequence[int]]
    ) -> Codes:
        """Finish a frame for each row of the talker's (batch, width) `hidden`.

        `choose` turns the (batch, codes) logits of each later group into a code for each row.
        """
        codes = np.empty((len(hidden), len(self.heads)), np.int64)
        codes[:, 0] = first_codes
        caches = [Cache() for _ in hidden]
        for group in range(1, len(self.heads)):
            x = self._embeddings[group - 1][codes[:, group - 1]][:, None]
            if group == 1:
                x = np.concatenate([hidden[:, None], x], axis=1)
            if self._narrow:
                x = self._narrow(x.reshape(-1, x.shape[2])).reshape(*x.shape[:2], -1)
            codes[:, group] = choose(self.heads[group](self._predictor.extend(caches, x)[:, -1]))
        for cache in caches:
            cache.truncate(0)
        return codes

    def embed(self, codes: Codes) -> Floats:
        """(frames, width): the codec track that each frame puts into the talker's next position."""
        total = self._embeddings[0][codes[:, 0]]
        for group in range(1, len(self._embeddings)):
            total += self._embeddings[group][codes[:, group]]
        return total


def _shapes(checkpoint: Checkpoint) -> tuple[DecoderShape, DecoderShape]:
    return (
        DecoderShape.from_config(checkpoint.talker),
        DecoderShape.from_config(checkpoint.talker["code_predictor_config"]),
    )
