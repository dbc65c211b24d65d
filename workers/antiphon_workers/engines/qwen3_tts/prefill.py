"""Has the talker read a prompt, starting from a kept state where it can."""

import hashlib
from collections.abc import Generator

import numpy as np
from cachetools import LRUCache

from antiphon_workers.backends.onnx.qwen3.cache import Cache
from antiphon_workers.backends.onnx.qwen3.decoder import Decoder
from antiphon_workers.models import Floats
from antiphon_workers.runtime.trace import Trace

_STEP_POSITIONS = 32
"""A step reads at most this much of one prompt, which takes about as long as a frame."""

_KEPT_BYTES = 256 << 20
"""A voice and language take 2 MB, and each token of an instruction or a transcript 0.23 MB."""


class Prefiller:
    """A prompt's start is the part that doesn't depend on the text to be spoken."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._starts: LRUCache[bytes, Floats] = LRUCache(_KEPT_BYTES, lambda saved: saved.nbytes)

    def read(
        self, cache: Cache, embeddings: Floats, fixed: int, trace: Trace
    ) -> Generator[None, None, Floats]:
        """Fill an empty cache, and return the last hidden state. It yields between steps.

        The start, of `fixed` positions, is always read apart from the rest. So the result is
        exactly the same whether or not it was kept.
        """
        key = hashlib.sha256(embeddings[:fixed].data).digest()
        if (saved := self._starts.get(key)) is not None:
            cache.restore(saved)
            trace.count("positions_reused", fixed)
        else:
            yield from self._extend(cache, embeddings[:fixed])
            if (saved := self._decoder.save(cache)).nbytes <= _KEPT_BYTES:
                self._starts[key] = saved
            yield
        return (yield from self._extend(cache, embeddings[fixed:]))

    def _extend(self, cache: Cache, embeddings: Floats) -> Generator[None, None, Floats]:
        *earlier, last = np.array_split(embeddings, -(-len(embeddings) // _STEP_POSITIONS))
        for piece in earlier:
            self._decoder.extend([cache], piece[None])
            yield
        hidden: Floats = self._decoder.extend([cache], last[None])[0, -1]
        return hidden
