"""An ONNX graph that can be searched by structure and have parts cut out of it."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import onnx
from onnx import NodeProto, TensorProto, helper


class Graph:
    """`nodes` are in the order of execution, and every constant is an initializer."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self.constants = {tensor.name: tensor for tensor in model.graph.initializer}
        self.inputs = {i.name: i.type.tensor_type.elem_type for i in model.graph.input}
        self.outputs: list[str] = [output.name for output in model.graph.output]
        self.nodes: list[NodeProto] = []
        for node in model.graph.node:
            if node.op_type == "Constant" and (value := attribute(node, "value")) is not None:
                value.name = node.output[0]
                self.constants[value.name] = value
            else:
                self.nodes.append(node)
        self.producers = {name: node for node in self.nodes for name in node.output}

    def of_type(self, op_type: str) -> list[NodeProto]:
        return [node for node in self.nodes if node.op_type == op_type]

    def downstream(self, source: str) -> set[str]:
        """`source` and every tensor that depends on it."""
        found = {source}
        for node in self.nodes:
            if not found.isdisjoint(node.input):
                found.update(node.output)
        return found

    def between(self, inputs: Collection[str], outputs: Iterable[str]) -> list[NodeProto]:
        """The nodes that compute `outputs` when `inputs` are given."""
        wanted = set(outputs).difference(inputs)
        nodes = []
        for node in reversed(self.nodes):
            if not wanted.isdisjoint(node.output):
                nodes.append(node)
                wanted.update(name for name in node.input if name and name not in inputs)
        return nodes[::-1]

    def part(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> onnx.ModelProto:
        """A model of its own between some float tensors, which both mappings give new names to.

        It also takes whichever of the whole graph's inputs it needs.
        """
        body = self.between(inputs, outputs)
        used = {name for node in body for name in node.input}
        nodes = [
            *(helper.make_node("Identity", [new], [old]) for old, new in inputs.items()),
            *body,
            *(helper.make_node("Identity", [old], [new]) for old, new in outputs.items()),
        ]
        given = {name: kind for name, kind in self.inputs.items() if name in used}
        given |= dict.fromkeys(inputs.values(), TensorProto.FLOAT)
        graph = helper.make_graph(
            nodes,
            "part",
            [helper.make_tensor_value_info(name, kind, None) for name, kind in given.items()],
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in outputs.values()],
            [tensor for name, tensor in self.constants.items() if name in used],
        )
        return helper.make_model(
            graph, opset_imports=self._model.opset_import, ir_version=self._model.ir_version
        )


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)
