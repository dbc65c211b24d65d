"""Rewrites a part of the released graph so that its wide convolutions are int8 products."""

import numpy as np
import onnx
from onnx import numpy_helper

from antiphon_workers.backends.onnx.builder import Builder
from antiphon_workers.backends.onnx.int8 import quantised_rows, row_product
from antiphon_workers.models import Floats

_FEWEST_OUTPUTS = 512


def in_int8(part: onnx.ModelProto) -> onnx.ModelProto:
    constants = {tensor.name: tensor for tensor in part.graph.initializer}
    products, kept = Builder(), []
    for node in part.graph.node:
        if node.op_type == "Conv" and constants[node.input[1]].dims[0] >= _FEWEST_OUTPUTS:
            weight = numpy_helper.to_array(constants.pop(node.input[1]))
            y = _convolution(products, node.input[0], weight)
            for bias in node.input[2:]:
                y = products.op("Add", y, bias)
            products.op("Transpose", y, perm=[0, 2, 1], into=node.output)
        else:
            kept.append(node)
    model = onnx.load_from_string(products.finish({}))
    model.graph.node.extend(kept)  # ONNX Runtime puts them in order
    model.graph.initializer.extend(constants.values())
    model.graph.input.extend(part.graph.input)
    model.graph.output.extend(part.graph.output)
    return model


def _convolution(graph: Builder, x: str, weight: Floats) -> str:
    """From (1, inputs, time) to (1, time, outputs), padded so as to keep the length."""
    outputs, _, taps = weight.shape
    op, reach = graph.op, taps // 2
    x = op("Pad", op("Transpose", x, perm=[0, 2, 1]), [0, reach, 0, 0, reach, 0])
    ends = [*range(1 - taps, 0), np.iinfo(np.int64).max]
    shifted = [op("Slice", x, [tap], [end], [1]) for tap, end in enumerate(ends)]
    rows = quantised_rows(graph, op("Concat", *shifted, axis=2))
    return row_product(graph, rows, weight.swapaxes(1, 2).reshape(outputs, -1))
