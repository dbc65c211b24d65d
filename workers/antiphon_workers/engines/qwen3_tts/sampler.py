"""Picks codes from logits inside a graph, in the order of transformers' logits processors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.models.qwen3_tts.checkpoint import Draw


def penalise(graph: Builder, logits: str, penalties: str) -> str:
    """Make each code less likely by its penalty, whatever the sign of its logit."""
    op = graph.op
    scaled = op("Mul", logits, penalties), op("Div", logits, penalties)
    return op("Where", op("Less", logits, 0.0), *scaled)


def declare_draws(graph: Builder) -> None:
    """Add the inputs that `draw_inputs` fills."""
    graph.input("temperature", ["rows", 1], np.float64)
    graph.input("top_k", ["rows", 1], np.int64)
    graph.input("top_p", ["rows", 1], np.float64)
    graph.input("chances", ["picks", "rows", 1], np.float64)


def draw_inputs(
    draws: Sequence[Draw], randoms: Sequence[np.random.Generator], picks: int, codes: int
) -> dict[str, NDArray[Any]]:
    """For some `picks` among so many `codes`. Each takes one number from its row's generator."""
    kept = [min(draw.top_k or codes, codes) if draw.temperature else 1 for draw in draws]
    return {
        "temperature": np.array([[draw.temperature or 1] for draw in draws], np.float64),
        "top_k": np.array(kept, np.int64)[:, None],
        "top_p": np.array([[draw.top_p] for draw in draws], np.float64),
        "chances": np.stack([random.random((picks, 1)) for random in randoms], axis=1),
    }


def pick(graph: Builder, logits: str, number: str | int) -> str:
    """From (rows, codes) to (rows, 1), with the chances of the pick that has this number."""
    op = graph.op
    scores, codes = graph.ops("TopK", 2, logits, op("ReduceMax", "top_k", [0], keepdims=0))
    scores = op("Cast", scores, to=TensorProto.DOUBLE)
    scores = op("Sub", scores, op("Gather", scores, [0], axis=1))
    mass = op("CumSum", op("Exp", op("Div", scores, "temperature")), 1)

    def reaching(share: str, last: str) -> str:
        """The first rank with that share of the mass that there is up to the rank `last`."""
        wanted = op("Mul", share, op("GatherElements", mass, last, axis=1))
        reached = op("Cast", op("GreaterOrEqual", mass, wanted), to=TensorProto.INT32)
        return op("ArgMax", reached, axis=1)

    nucleus = reaching("top_p", op("Sub", "top_k", 1))
    return op("GatherElements", codes, reaching(op("Gather", "chances", number), nucleus), axis=1)
