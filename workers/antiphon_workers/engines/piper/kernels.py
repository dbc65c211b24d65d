"""Rewrites a graph so that ONNX Runtime picks faster kernels for the same arithmetic."""

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from antiphon_workers.backends.onnx.cutting import attribute

_ELEMENTWISE = frozenset({"Add", "Div", "LeakyRelu", "Relu", "Tanh"})
_HEIGHT = "planar/height"


def with_planar_convolutions(model: onnx.ModelProto) -> onnx.ModelProto:
    """Turn 1-D convolutions into 2-D ones of height 1, in place.

    Only those get the direct kernels on blocked channels; 1-D ones first copy their input once for
    each tap. Tensors stay planar through elementwise operations, so that these can be fused.
    """
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    scalars = {name for name, tensor in constants.items() if not tensor.dims}
    graph.initializer.append(numpy_helper.from_array(np.array([2], np.int64), _HEIGHT))
    nodes: list[NodeProto] = []
    planar: dict[str, str] = {}  # the (batch, channels, 1, time) form of each tensor that has one

    for node in graph.node:
        if node.op_type in ("Conv", "ConvTranspose") and node.input[1] in constants:
            signal, weights = node.input[:2]
            if signal not in planar:
                planar[signal] = f"{signal}/planar"
                nodes.append(helper.make_node("Unsqueeze", [signal, _HEIGHT], [planar[signal]]))
            if len(constants[weights].dims) == 3:  # equal weights are stored once
                constants[weights].dims.insert(2, 1)
            _add_height(node)
        elif node.op_type not in _ELEMENTWISE or not _all_planar(node, planar, scalars):
            nodes.append(node)
            continue
        flat = node.output[0]
        node.input[:] = [planar.get(name, name) for name in node.input]
        node.output[0] = planar[flat] = f"{flat}/planar"
        nodes += [node, helper.make_node("Squeeze", [planar[flat], _HEIGHT], [flat])]

    used = {name for node in nodes for name in node.input}
    nodes = [node for node in nodes if node.op_type != "Squeeze" or node.output[0] in used]
    graph.CopyFrom(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer)
    )
    return model


def _all_planar(node: NodeProto, planar: dict[str, str], scalars: set[str]) -> bool:
    signals = set(node.input) - scalars
    return bool(signals) and signals <= planar.keys()


def _add_height(convolution: NodeProto) -> None:
    before, after = attribute(convolution, "pads", [0, 0])
    for setting in convolution.attribute:
        if setting.name == "pads":
            setting.ints[:] = [0, before, 0, after]
        elif setting.name in ("dilations", "kernel_shape", "strides"):
            setting.ints.insert(0, 1)
        elif setting.name == "output_padding":
            setting.ints.insert(0, 0)
