"""Spark-TTS's codec, run in windows as its engine runs it. Needs torch."""

from collections.abc import Iterator, Sequence

import numpy as np

from antiphon_workers.engines.spark_tts.bicodec.decoder import Decoder
from antiphon_workers.engines.spark_tts.windows import Chunker


def stream(
    decoder: Decoder, voices: Sequence[Sequence[int]], semantic: Sequence[Sequence[int]]
) -> Iterator[list[np.ndarray]]:
    """Each stream's chunks, with the windows that the engine uses."""
    chunkers = [Chunker() for _ in voices]
    while window := chunkers[0].window(len(semantic[0]), ended=True):
        rows = decoder.decode(voices, [tokens[window.tokens] for tokens in semantic], window.keep)
        yield [chunker.join(window, row) for chunker, row in zip(chunkers, rows, strict=True)]
