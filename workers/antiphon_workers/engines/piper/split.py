"""Cuts a Piper graph into a front, run once a sentence, and decoder parts, run once a window.

    ids ─▶ encoder ─▶ durations ─▶ repeat, add noise ─▶ flow ─▶ vocoder ─▶ samples
           └───────── front ─────┘ └─── in NumPy ────┘ └── decoder parts ─┘

Node names differ between voices, so everything is found by structure. The decoder is convolutional:
a window with enough context on both sides equals the same stretch of a whole sentence. Cutting it
into parts lets each pay for its own context only, which for the costly last layers is very short.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import onnx
from onnx import NodeProto

from antiphon_workers.backends.onnx.cutting import Graph, attribute
from antiphon_workers.engines.piper.attention import narrow_relative_attention
from antiphon_workers.engines.piper.kernels import with_planar_convolutions

# A part ends at the first chance after it has come to need this much context, which gives one for
# each coupling layer of the flow. The vocoder is also cut before each upsampling.
_PART_CONTEXT_FRAMES = 3

# These mix no two frames, as a decoder uses them. Any other operation might, to an unknown extent.
_FRAMEWISE = frozenset(
    {"Add", "Sub", "Mul", "Div", "Neg", "Exp", "Tanh", "Sigmoid", "LeakyRelu", "Identity"}
    | {"Slice", "Split", "Concat", "Unsqueeze", "Shape", "ConstantOfShape"}
)

Item = TypeVar("Item")


class NotPiperError(Exception):
    """The graph lacks the structure of a Piper voice."""


@dataclass(frozen=True)
class Layout:
    """How one decoder part relates to frames, the unit of the prior (256 samples, usually)."""

    role: str
    """Either "flow" or "vocoder"."""
    context_frames: int
    steps_in: int
    """The length of one frame in the part's input."""
    steps_out: int
    products: int
    """Multiplications for each frame."""


def write_parts(source: Path, folder: Path) -> None:
    """Write front.onnx, decoder-N.onnx for each part, and their layouts in layout.json."""
    graph = Graph(onnx.load(source, load_external_data=False))
    narrow_relative_attention(graph)
    durations = _one(graph.of_type("Ceil"), "rounding of durations").output[0]
    timed = graph.downstream(durations)
    draws = [node.output[0] for node in graph.of_type("RandomNormalLike")]
    duration_noise = _one([name for name in draws if name not in timed], "noise for durations")
    prior_noise = _one([name for name in draws if name in timed], "noise for the prior")

    # prior = mean + noise * exp(log_spread) * noise_scale
    noisy = graph.downstream(prior_noise)
    prior = _one([n for n in graph.of_type("Add") if n.output[0] in noisy][:1], "prior").output[0]
    statistics = _statistics(graph, prior, timed)
    outputs = {statistics.output[0]: "mean", statistics.output[1]: "log_spread"}
    front = graph.part({duration_noise: "noise"}, {**outputs, durations: "durations"})
    onnx.save(with_planar_convolutions(front), folder / "front.onnx")

    _drop_padding_mask(graph, prior, timed)
    layouts = []
    for index, (start, end, layout) in enumerate(_decoder_parts(graph, prior)):
        part = graph.part({start: "window"}, {end: "decoded"})
        onnx.save(with_planar_convolutions(part), folder / f"decoder-{index}.onnx")
        layouts.append(asdict(layout))
    (folder / "layout.json").write_text(json.dumps(layouts, indent=1))


def _statistics(graph: Graph, prior: str, timed: set[str]) -> NodeProto:
    """The node that yields each phoneme's mean and log spread, before they are repeated in time."""
    repeats = [
        node
        for node in graph.between((), [prior])
        if node.op_type == "MatMul" and node.output[0] in timed
    ]
    splits = {}
    for repeat in repeats:
        node = graph.producers[repeat.input[1]]
        while node.op_type == "Transpose":
            node = graph.producers[node.input[0]]
        if node.op_type == "Split":
            splits[node.output[0]] = node
    return _one(list(splits.values()), "split into mean and spread")


def _drop_padding_mask(graph: Graph, prior: str, timed: set[str]) -> None:
    """Remove the products with the mask of a padded batch. For one sentence it is all ones."""
    decoded = graph.downstream(prior) - {prior}
    masks = timed - decoded - {prior}
    for node in graph.nodes:
        if node.output[0] in decoded and not masks.isdisjoint(node.input):
            if node.op_type != "Mul":
                raise NotPiperError(f"its decoder uses the durations in a {node.op_type}")
            node.op_type = "Identity"
            node.input[:] = [name for name in node.input if name not in masks]


def _decoder_parts(graph: Graph, prior: str) -> Iterator[tuple[str, str, Layout]]:
    """Each part's first and last tensor. A cut can go wherever only one tensor is in use."""
    decoded = graph.downstream(prior)
    audio = _one([name for name in graph.outputs if name in decoded], "output of audio")
    nodes = [node for node in graph.between([prior], [audio]) if node.output[0] in decoded]
    last_use = {name: index for index, node in enumerate(nodes) for name in node.input}
    last_use[audio] = len(nodes)

    start, steps_in, steps, products = prior, 1, 1, 0
    # For each tensor in use, how many frames to either side of the part's input it depends on.
    reaches = {prior: 0.0}
    for index, node in enumerate(nodes):
        reach = max(reaches[name] for name in node.input if name in decoded)
        if node.op_type in ("Conv", "ConvTranspose"):
            products += math.prod(graph.constants[node.input[1]].dims) * steps
            steps *= attribute(node, "strides", [1])[0]
            reach += max(attribute(node, "pads", [0])) / steps
        elif node.op_type not in _FRAMEWISE:
            raise NotPiperError(f"its decoder holds a {node.op_type}, which can't be windowed")
        reaches |= dict.fromkeys(node.output, reach)
        reaches = {name: far for name, far in reaches.items() if last_use.get(name, 0) > index}
        upsamples_next = index + 1 < len(nodes) and nodes[index + 1].op_type == "ConvTranspose"
        worth_a_cut = reach >= _PART_CONTEXT_FRAMES or (upsamples_next and products > 0)
        if audio in reaches or (len(reaches) == 1 and worth_a_cut):
            (end,) = reaches
            # Only the flow's coupling layers join two halves.
            couples = any(n.op_type == "Concat" for n in graph.between([start], [end]))
            role = "flow" if couples else "vocoder"
            yield start, end, Layout(role, math.ceil(reach), steps_in, steps, products)
            start, steps_in, products, reaches = end, steps, 0, {end: 0.0}


def _one(found: Sequence[Item], what: str) -> Item:
    if len(found) != 1:
        raise NotPiperError(f"it should have one {what}, and has {len(found)}")
    return found[0]
