"""Builds the talker's prompt, in which most positions are a text embedding plus a codec one."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from antiphon_workers.backends.onnx.graph import Graph, Projection
from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3.tokenizer import load_tokenizer
from antiphon_workers.models.qwen3_tts.checkpoint import Checkpoint, plain, spoken
from antiphon_workers.models.tensors import Tensors
from antiphon_workers.runtime.synthesis import SegmentRequest


@dataclass(frozen=True)
class Prompt:
    """The two tracks. The codec's is the shorter, and they end together."""

    text_ids: list[int]
    codec_ids: list[int]
    spoken_tokens: int
    spoken_text: str
    """How many of the text's tokens are to be said."""


def write_text_projection(path: Path, tensors: Tensors) -> None:
    first, second = (
        [tensors[f"talker.text_projection.linear_fc{layer}.{part}"] for part in ("weight", "bias")]
        for layer in (1, 2)
    )
    graph = Graph(path)
    x = graph.input("x", ["rows", first[0].shape[1]])
    graph.save(graph.linear(graph.silu(graph.linear(x, *first)), *second))


class Prompter:
    def __init__(
        self, checkpoint: Checkpoint, folder: Path, tensors: Tensors, text_projection: Projection
    ) -> None:
        self._checkpoint = checkpoint
        self._tokenizer = load_tokenizer(folder)
        self._tensors = tensors
        self._text_projection = text_projection
        self.padding = self._embed_text([checkpoint.config["tts_pad_token_id"]])[0]
        """The text track from the end of the prompt on."""

    def build(self, request: SegmentRequest) -> Prompt:
        config, talker = self._checkpoint.config, self._checkpoint.talker
        start, end = config["im_start_token_id"], config["im_end_token_id"]
        pad, bos, eos = (config[f"tts_{name}_token_id"] for name in ("pad", "bos", "eos"))

        text_ids = []
        if instruction := plain(request.instruction):
            text_ids += [start, *self._encode(f"user\n{instruction}"), end, *self._encode("\n")]
        text_ids += [start, *self._encode("assistant\n")]

        voice = self._voice_codes(request)
        text = spoken(request.text, request.language)
        words = self._encode(text)
        text_ids += [*[pad] * len(voice), bos, *words, eos, pad]
        codec_ids = [*voice, *[talker["codec_pad_id"]] * (len(words) + 2), talker["codec_bos_id"]]
        return Prompt(text_ids, codec_ids, len(words), text)

    def embed(self, prompt: Prompt) -> Floats:
        """(positions, width)"""
        embeddings = self._embed_text(prompt.text_ids)
        codec = self._tensors.rows("talker.model.codec_embedding.weight", prompt.codec_ids)
        embeddings[-len(codec) :] += codec
        return embeddings

    def _voice_codes(self, request: SegmentRequest) -> list[int]:
        """The codec tokens that choose the language and the speaker."""
        talker = self._checkpoint.talker
        language = self._checkpoint.languages.get(request.language)
        if request.voice and language in (None, "chinese"):
            language = talker["spk_is_dialect"][request.voice] or language
        return [
            talker["codec_think_id" if language else "codec_nothink_id"],
            talker["codec_think_bos_id"],
            *([talker["codec_language_id"][language]] if language else []),
            talker["codec_think_eos_id"],
            *([talker["spk_id"][request.voice]] if request.voice else []),
        ]

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text).ids)

    def _embed_text(self, ids: list[int]) -> Floats:
        rows = self._tensors.rows("talker.model.text_embedding.weight", ids)
        return np.array(self._text_projection(rows))
