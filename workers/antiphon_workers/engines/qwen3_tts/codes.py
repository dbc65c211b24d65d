"""Speech as the talker and the codec share it: a code from each of 16 groups, for every frame."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3_tts.checkpoint import Checkpoint
from antiphon_workers.models.tensors import Tensors

Codes: TypeAlias = NDArray[np.int64]
"""Its last axis is the groups."""

_LEAST_CLUSTER_USAGE = 1e-5
"""As in the makers' code."""


def embedding_tables(checkpoint: Checkpoint) -> list[str]:
    """For each group, the name of the tensor that embeds its codes for the talker."""
    return ["talker.model.codec_embedding.weight"] + [
        f"talker.code_predictor.model.codec_embedding.{index}.weight"
        for index in range(checkpoint.talker["num_code_groups"] - 1)
    ]


def codebook(tensors: Tensors, name: str, sums: str) -> Floats:
    """(codes, width). A checkpoint holds each vector as a sum and a count."""
    usage = np.maximum(tensors[f"{name}.cluster_usage"], _LEAST_CLUSTER_USAGE)
    return np.asarray(tensors[f"{name}.{sums}"] / usage[:, None], np.float32)
