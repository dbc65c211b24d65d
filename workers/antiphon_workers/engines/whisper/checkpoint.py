"""A Whisper checkpoint in either published format: Transformers' or CTranslate2's."""

import itertools
import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from antiphon_workers.models import Floats
from antiphon_workers.models.tensors import Tensors

HEAD_WIDTH = 64
"""The same in every size of Whisper."""

# CTranslate2's element types, by their number in model.bin.
_ELEMENTS = (np.float32, np.int8, np.int16, np.int32, np.float16, ml_dtypes.bfloat16)
# Its name for each part of a layer, and the Transformers parts whose rows that one stacks.
_LAYER_PARTS = {
    "self_attention/layer_norm": ["self_attn_layer_norm"],
    "self_attention/linear_0": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "self_attention/linear_1": ["self_attn.out_proj"],
    "attention/layer_norm": ["encoder_attn_layer_norm"],
    "attention/linear_0": ["encoder_attn.q_proj"],
    "attention/linear_1": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
    "attention/linear_2": ["encoder_attn.out_proj"],
    "ffn/layer_norm": ["final_layer_norm"],
    "ffn/linear_0": ["fc1"],
    "ffn/linear_1": ["fc2"],
}
_OTHER_PARTS = {"embeddings": "embed_tokens", "position_encodings": "embed_positions"}
_TENSORS = {
    "weight": "weight",
    "gamma": "weight",
    "encodings": "weight",
    "bias": "bias",
    "beta": "bias",
}


class Weights:
    """Float32 tensors under Transformers' names, less `model.`, each read when it is asked for."""

    def __init__(self, folder: Path) -> None:
        shards = sorted(folder.glob("*.safetensors"))
        self._readers = dict(_safetensors(shards) if shards else _ctranslate2(folder / "model.bin"))
        # The output layer is the token table, and is stored once, unless a fine-tune untied them.
        for name, twin in itertools.permutations(["proj_out", "decoder.embed_tokens"]):
            if f"{name}.weight" not in self:
                self._readers[f"{name}.weight"] = self._readers[f"{twin}.weight"]

    def __getitem__(self, name: str) -> Floats:
        return self._readers[name]()

    def __contains__(self, name: str) -> bool:
        return name in self._readers

    def layers(self, side: str) -> int:
        """Counted to the last that is there, so that a missing shard can't pass for fewer."""
        found = (re.match(rf"{side}\.layers\.(\d+)\.", name) for name in self._readers)
        return 1 + max(int(match[1]) for match in found if match)


_Readers: TypeAlias = Iterator[tuple[str, Callable[[], Floats]]]


def _safetensors(shards: list[Path]) -> _Readers:
    if (total := re.search(r"-of-(\d+)", shards[0].name)) and int(total[1]) != len(shards):
        raise ValueError(f"it has {len(shards)} of its {int(total[1])} safetensors files")
    tensors = Tensors(*shards)
    for name in tensors:
        yield name.removeprefix("model."), partial(tensors.__getitem__, name)


def _ctranslate2(path: Path) -> _Readers:
    variables = _variables(path)

    def read(name: str, part: int, parts: int) -> Floats:
        tensor = variables[name].astype(np.float32)
        if (scale := variables.get(f"{name}_scale")) is not None:
            tensor = (tensor.T / scale).T
        return np.array(np.split(tensor, parts)[part], np.float32)

    for name in variables:
        match = re.fullmatch(r"(\w+)/(?:layer_(\d+)/)?(.+)/(\w+)", name)
        if match and match[4] in _TENSORS:
            side, layer, part, tensor = match.groups()
            if layer is None:
                parts = [_OTHER_PARTS.get(part, part)]
            else:
                parts = [f"layers.{layer}.{piece}" for piece in _LAYER_PARTS[part]]
            for index, piece in enumerate(parts):
                yield f"{side}.{piece}.{_TENSORS[tensor]}", partial(read, name, index, len(parts))


def _variables(path: Path) -> dict[str, NDArray[Any]]:
    content = np.memmap(path, mode="r")
    with path.open("rb") as file:

        def number(code: str) -> int:
            return int(struct.unpack(f"<{code}", file.read(struct.calcsize(code)))[0])

        def text() -> str:
            return file.read(number("H"))[:-1].decode(errors="replace")

        if (number("I"), text(), number("I"))[:2] != (6, "WhisperSpec"):
            raise ValueError("it is not a Whisper model in version 6 of CTranslate2's format")
        variables = {}
        for _ in range(number("I")):
            name, shape = text(), [number("I") for _ in range(number("B"))]
            element, size, start = _ELEMENTS[number("B")], number("I"), file.tell()
            variables[name] = content[start : start + size].view(element).reshape(shape)
            file.seek(start + size)
        for _ in range(number("I")):  # Equal tensors are stored once.
            alias, name = text(), text()
            variables[alias] = variables[name]
    return variables
