"""Makes the encoder's relative-position attention cost what its narrow band needs.

A phoneme has learned terms for four neighbours on each side. As exported, those nine rows are
padded with zeros to twice the sentence's length before they are multiplied, which is two thirds of
the attention's work. Here only the nine are multiplied, and the result is the same.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from antiphon_workers.backends.onnx.cutting import Graph

_REARRANGING = frozenset({"Pad", "Reshape", "Slice", "Transpose", "Unsqueeze"})
_LENGTH = "input_lengths"  # of shape (1,): n, below


def narrow_relative_attention(graph: Graph) -> None:
    """Rewrite the terms that are found. Any of another structure stay as they are."""
    for product in graph.of_type("MatMul"):
        table = graph.constants.get(_origin(graph, product.input[1]))  # (1, width, channels)
        if table is None or len(table.dims) != 3:
            continue
        rows = numpy_helper.to_array(table)
        source = graph.producers.get(_origin(graph, product.input[0]))
        if source is not None and source.op_type == "Softmax":
            chain = _Chain(graph, before=product)
            product.input[:] = [chain.band_of(source.output[0], rows.shape[1]), table.name]
            continue
        for total in graph.of_type("Add"):
            if _origin(graph, total.input[1]) == product.output[0]:
                chain = _Chain(graph, before=total)
                band = chain.add("MatMul", product.input[0], chain.constant(rows.swapaxes(1, 2)))
                total.input[1] = chain.square_of(band, rows.shape[1])


def _origin(graph: Graph, name: str) -> str:
    while (node := graph.producers.get(name)) and node.op_type in _REARRANGING:
        name = node.input[0]
    return name


class _Chain:
    """New nodes that run just before an existing one.

    A band is (1, heads, n, width) and a square (1, heads, n, n), where band[i, k] is
    square[i, i + k - width // 2]. Reading a matrix with rows one shorter or longer shifts each row
    by one more than the last, which turns either into the other.
    """

    def __init__(self, graph: Graph, before: NodeProto) -> None:
        self._graph = graph
        self._prefix = f"{before.output[0]}/band"
        self._position = next(i for i, node in enumerate(graph.nodes) if node is before)

    def square_of(self, band: str, width: int) -> str:
        flat = self.add("Reshape", self._pad_by_length(band, rank=4), [0, 0, -1])
        flat = self.add("Slice", flat, [0], self.add("Neg", _LENGTH), [2])
        half = width // 2
        return self.add("Slice", self._rows(flat), [half], [-half], [3])

    def band_of(self, square: str, width: int) -> str:
        padded = self.add("Pad", square, [0, 0, 0, width // 2] * 2)
        flat = self._pad_by_length(self.add("Reshape", padded, [0, 0, -1]), rank=3)
        return self.add("Slice", self._rows(flat), [0], [width], [3])

    def _pad_by_length(self, tensor: str, rank: int) -> str:
        return self.add("Pad", tensor, self.add("Concat", [0] * (2 * rank - 1), _LENGTH, axis=0))

    def _rows(self, flat: str) -> str:
        return self.add("Reshape", flat, self.add("Concat", [0, 0], _LENGTH, [-1], axis=0))

    def add(self, op_type: str, *inputs: str | Sequence[int], **attributes: Any) -> str:
        names = [i if isinstance(i, str) else self.constant(np.array(i, np.int64)) for i in inputs]
        output = f"{self._prefix}/node{self._position}"
        node = helper.make_node(op_type, names, [output], **attributes)
        self._graph.nodes.insert(self._position, node)
        self._position += 1
        return output

    def constant(self, values: NDArray[Any]) -> str:
        name = f"{self._prefix}/constant{len(self._graph.constants)}"
        self._graph.constants[name] = numpy_helper.from_array(values, name)
        return name
