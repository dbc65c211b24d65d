"""Writing an ONNX graph as straight-line code."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

_OPSET = 20
_IR_VERSION = 9
_FUSED = {"DynamicQuantizeMatMul", "FusedMatMul", "MatMulIntegerToFloat", "MultiHeadAttention"}
"""ONNX Runtime's own operators."""


class Graph:
    """A value is a name. Anything else given to an operator becomes a constant."""

    def __init__(self) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "graph", [], []),
            ir_version=_IR_VERSION,
            opset_imports=[
                helper.make_opsetid("", _OPSET),
                helper.make_opsetid("com.microsoft", 1),
            ],
        )

    def input(self, name: str, element: int = TensorProto.FLOAT) -> str:
        self._model.graph.input.append(helper.make_tensor_value_info(name, element, None))
        return name

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        return self.ops(kind, 1, *inputs, **attributes)[0]

    def ops(self, kind: str, count: int, *inputs: str | ArrayLike, **attributes: Any) -> list[str]:
        """Add an operator that has `count` outputs."""
        graph = self._model.graph
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        outputs = [f"{kind}.{len(graph.node)}.{index}" for index in range(count)]
        domain = "com.microsoft" if kind in _FUSED else None
        graph.node.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def finish(self, outputs: Mapping[str, str]) -> bytes:
        """The model, with these float values as its outputs, under these names."""
        graph = self._model.graph
        for name, value in outputs.items():
            graph.node.append(helper.make_node("Identity", [value], [name]))
            graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
        content: bytes = self._model.SerializeToString()
        return content

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        initializers = self._model.graph.initializer
        initializers.append(numpy_helper.from_array(array, f"constant.{len(initializers)}"))
        return str(initializers[-1].name)
