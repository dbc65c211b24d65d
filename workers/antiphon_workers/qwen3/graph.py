"""Writes ONNX graphs straight from weights, and opens them."""

import itertools
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from antiphon_workers.qwen3.tensors import Floats
from antiphon_workers.runtime.engine import SetupError

Operand: TypeAlias = str | NDArray[Any] | int | list[int]
"""The name of a value in the graph, or a constant."""

INT8_BLOCK = 64
"""Weights, and activations as they arrive, share a scale in runs of this many, which confines an
outlier's damage. From 128 up, ONNX Runtime rounds a lone row and a row of a batch differently."""

_MICROSOFT = "com.microsoft"
_MICROSOFT_OPS = {"GroupQueryAttention", "MatMulNBits", "QuickGelu"}
_PAGE_BYTES = 4096


class Precision(StrEnum):
    FP32 = "fp32"
    INT8 = "int8"

    @classmethod
    def from_option(cls, value: str) -> "Precision":
        try:
            return cls(value)
        except ValueError:
            raise SetupError(f'options.precision is "{value}"; use "int8" or "fp32"') from None


class Graph:
    """A graph under construction. Weights go to disk as they are added, beside `path`."""

    def __init__(self, path: Path, precision: Precision = Precision.FP32) -> None:
        self._path = path
        self._precision = precision
        self._graph = onnx.GraphProto(name=path.stem)
        self._names = (f"v{number}" for number in itertools.count())

    def input(self, name: str, shape: Sequence[int | str], dtype: type = np.float32) -> str:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, name: str) -> str:
        """Declare a float32 output, for some node's `into`."""
        self._graph.output.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
        return name

    def op(self, kind: str, *operands: Operand, into: Sequence[str] = (), **attributes: Any) -> str:
        """Add a node and return its first output. `into` names its outputs; "" is for any name."""
        inputs = [each if isinstance(each, str) else self.constant(each) for each in operands]
        outputs = [name or next(self._names) for name in into or [""]]
        domain = _MICROSOFT if kind in _MICROSOFT_OPS else ""
        self._graph.node.append(
            helper.make_node(kind, inputs, outputs, domain=domain, **attributes)
        )
        return outputs[0]

    def constant(self, value: NDArray[Any] | int | list[int]) -> str:
        array = np.asarray(value, order="C")
        name = next(self._names)
        if array.nbytes < _PAGE_BYTES:
            self._graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        weights = self._path.with_suffix(".weights")
        with weights.open("ab") as file:
            file.write(bytes(-file.tell() % _PAGE_BYTES))
            place = {"location": weights.name, "offset": file.tell(), "length": array.nbytes}
            file.write(array.data)
        tensor = self._graph.initializer.add(
            name=name,
            dims=array.shape,
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        for key, setting in place.items():
            tensor.external_data.add(key=key, value=str(setting))
        return name

    def split(self, x: str, sizes: list[int], axis: int = -1) -> list[str]:
        parts = [next(self._names) for _ in sizes]
        self.op("Split", x, sizes, into=parts, axis=axis)
        return parts

    def linear(self, x: str, weight: Floats, bias: Floats | None = None) -> str:
        """Multiply (rows, inputs) by a weight of (outputs, inputs), at the graph's precision."""
        if self._precision is Precision.FP32:
            return self.op("Gemm", x, weight, *([] if bias is None else [bias]), transB=1)
        outputs, inputs = weight.shape
        product = self.op(
            "MatMulNBits",
            x,
            *_quantise(weight),
            K=inputs,
            N=outputs,
            bits=8,
            block_size=INT8_BLOCK,
            accuracy_level=4,  # Integer arithmetic, on activations quantised row by row.
        )
        return product if bias is None else self.op("Add", product, bias)

    def rms_norm(self, x: str, weight: Floats, epsilon: float) -> str:
        return self.op("SimplifiedLayerNormalization", x, weight, axis=-1, epsilon=epsilon)

    def silu(self, x: str) -> str:
        return self.op("QuickGelu", x, alpha=1.0)  # x * sigmoid(alpha * x)

    def save(self, result: str) -> None:
        """Write the graph, with `result` as its last output, named "result"."""
        self.op("Identity", result, into=[self.output("result")])
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_MICROSOFT, 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=9)
        self._path.write_bytes(model.SerializeToString())


def _quantise(weight: Floats) -> tuple[NDArray[np.uint8], Floats]:
    """Round symmetrically about 128, the zero point that MatMulNBits assumes."""
    padded = np.pad(weight, [(0, 0), (0, -weight.shape[1] % INT8_BLOCK)])
    blocks = padded.reshape(len(weight), -1, INT8_BLOCK)
    scales = np.maximum(np.abs(blocks).max(axis=-1, keepdims=True) / 127, np.float32(1e-30))
    blocks /= scales
    blocks += 128.5
    return blocks.astype(np.uint8), scales.ravel()


def open_session(path: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads spin between the hundreds of small products of one run, and sleep once it ends.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Memory patterns are kept for every input shape seen, and prompts come in many lengths.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


class Projection:
    """A graph from one matrix, "x", to another: an output head, or a small network."""

    def __init__(self, path: Path, threads: int) -> None:
        self._session = open_session(path, threads)

    def __call__(self, x: Floats) -> Floats:
        result: Floats = self._session.run(None, {"x": x})[0]
        return result


def write_linear(
    path: Path, precision: Precision, weight: Floats, bias: Floats | None = None
) -> None:
    """Write a `Projection` of one layer."""
    graph = Graph(path, precision)
    graph.save(graph.linear(graph.input("x", ["rows", weight.shape[1]]), weight, bias))
