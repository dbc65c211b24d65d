"""The code predictor, which picks a frame's later codes, each by one pass of a small decoder.

All the passes are one run of one graph, with their heads, picks and embeddings. So Python doesn't
come between them, and the threads don't fall asleep.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from onnx import TensorProto

from antiphon_workers.backends.onnx import int8
from antiphon_workers.backends.onnx.graph import Graph
from antiphon_workers.backends.onnx.qwen3.layers import decoder_layers
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.engines.qwen3_tts import sampler
from antiphon_workers.engines.qwen3_tts.codes import Codes, embedding_tables
from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3.shape import DecoderShape
from antiphon_workers.models.qwen3_tts.checkpoint import Checkpoint, Draw
from antiphon_workers.models.tensors import Tensors

NAME = "talker.code_predictor"


class Predictor:
    def __init__(self, path: Path, checkpoint: Checkpoint, threads: int) -> None:
        self._session = open_session(path, threads, int8.session_settings())
        self._passes: int = checkpoint.talker["num_code_groups"] - 1
        self._codes: int = checkpoint.talker["code_predictor_config"]["vocab_size"]

    def complete(
        self,
        hidden: Floats,
        first_codes: Sequence[int],
        draws: Sequence[Draw],
        randoms: Sequence[np.random.Generator],
    ) -> tuple[Codes, Floats]:
        """A frame for each row of the talker's `hidden`, and the sum of its codes' embeddings."""
        first = np.array(first_codes, np.int64)[:, None]
        inputs = sampler.draw_inputs(draws, randoms, self._passes, self._codes)
        later, embedded = self._session.run(None, {"hidden": hidden, "first": first, **inputs})
        return np.hstack([first, *later]), embedded[:, 0]


def write_predictor(graph: Graph, checkpoint: Checkpoint, tensors: Tensors) -> None:
    op, config = graph.op, checkpoint.talker["code_predictor_config"]
    shape, width = DecoderShape.from_config(config), checkpoint.talker["hidden_size"]
    first_table, *tables = embedding_tables(checkpoint)
    hidden = graph.input("hidden", ["rows", width])
    first = _embed(graph, tensors, [first_table], graph.input("first", ["rows", 1], np.int64))
    sampler.declare_draws(graph)
    rows = op("Shape", hidden, end=1)
    angles = shape.rotary_angles(range(len(tables) + 1))
    op("Identity", np.cos(angles), into=["cos"])
    op("Identity", np.sin(angles), into=["sin"])

    with graph.nested() as one_pass:
        number = graph.input("pass", [], np.int64)
        op("Identity", graph.input("go_on", [], np.bool_), into=[graph.output(dtype=np.bool_)])
        x, embedded = graph.input("x", ["rows", "new", width]), graph.output()
        total = graph.input("total", ["rows", 1, width])
        new_total = graph.output()

        # The first pass reads two positions: the talker's state, and the first code.
        last = op("Cast", op("Add", number, [1]), to=TensorProto.INT32)
        op("Expand", last, rows, into=["last_positions"])
        op("Add", last, np.int32(1), into=["longest"])
        if width != shape.width:
            x = _narrow(graph, tensors, x, shape.width)
        x = op("Gather", decoder_layers(graph, tensors, f"{NAME}.model", shape, x), -1, axis=1)
        code = sampler.pick(graph, _head(graph, tensors, x, number, range(len(tables))), number)

        row = op("Add", code, op("Mul", number, config["vocab_size"]))
        op("Identity", _embed(graph, tensors, tables, row), into=[embedded])
        op("Add", total, embedded, into=[new_total])
        op("Identity", code, into=[graph.output(dtype=np.int64)])

    no_past = op(
        "ConstantOfShape", op("Concat", rows, [shape.kv_heads, 0, shape.head_width], axis=0)
    )
    pasts = [no_past] * 2 * shape.layers
    x = op("Concat", op("Unsqueeze", hidden, [1]), first, axis=1)
    _, total, *_, codes = graph.ops(
        "Loop", len(pasts) + 3, len(tables), True, x, first, *pasts, body=one_pass
    )
    op("Identity", codes, into=[graph.output("codes", np.int64)])
    graph.save(total)


def _embed(graph: Graph, tensors: Tensors, tables: Sequence[str], rows: str) -> str:
    joined = np.concatenate([tensors.stored(name) for name in tables])
    return graph.op("Cast", graph.op("Gather", joined, rows), to=TensorProto.FLOAT)


def _narrow(graph: Graph, tensors: Tensors, x: str, width: int) -> str:
    """The 1.7B model's talker is wider than its predictor."""
    name = f"{NAME}.small_to_mtp_projection"
    y = graph.op("Flatten", x, axis=2)
    y = graph.linear(y, tensors[f"{name}.weight"], tensors[f"{name}.bias"])
    return graph.op("Reshape", y, graph.op("Concat", graph.op("Shape", x, end=2), [width], axis=0))


def _head(graph: Graph, tensors: Tensors, x: str, number: str, among: range) -> str:
    """Search for the pass's own head, since only a constant weight is packed in advance."""
    if len(among) == 1:
        return graph.linear(x, tensors[f"{NAME}.lm_head.{among[0]}.weight"])
    middle = len(among) // 2
    with graph.nested() as low:
        graph.op(
            "Identity", _head(graph, tensors, x, number, among[:middle]), into=[graph.output()]
        )
    with graph.nested() as high:
        graph.op(
            "Identity", _head(graph, tensors, x, number, among[middle:]), into=[graph.output()]
        )
    is_low = graph.op("Less", number, among[middle])
    return graph.op("If", is_low, then_branch=low, else_branch=high)
