"""How far int8's logits are from fp32's when both are fed the same codes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from antiphon_workers.backends.onnx.qwen3.cache import Cache
from antiphon_workers.engines.qwen3_tts.engine import Qwen3TtsEngine
from antiphon_workers.engines.qwen3_tts.talker import Codes
from antiphon_workers.models import Floats
from antiphon_workers.runtime.engine import EngineContext
from antiphon_workers.runtime.synthesis import SegmentRequest
from antiphon_workers.runtime.trace import Trace


@dataclass(frozen=True)
class Drift:
    relative_error: float
    """The root mean square of the logits' error, over their standard deviation."""
    top_1_agreement: float
    choices: int


def load_engine(checkpoint: Path, precision: str, cache: Path, threads: int) -> Qwen3TtsEngine:
    digests = {}
    for path in filter(Path.is_file, checkpoint.rglob("*")):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        digests[str(path.relative_to(checkpoint))] = digest
    options = {"precision": precision}
    return Qwen3TtsEngine(EngineContext(checkpoint, digests, options, threads, cache))


def drift(exact: Qwen3TtsEngine, rounded: Qwen3TtsEngine, request: SegmentRequest) -> list[Drift]:
    """The talker's and the code predictor's, on the codes that `exact` picks for the request."""
    segment = exact.start(request, Trace())
    while not exact.step([segment])[0].finish:
        pass
    exact.release(segment)
    codes = np.stack(segment.frames)
    expected, found = (_logits(engine, request, codes) for engine in (exact, rounded))
    return [
        Drift(
            relative_error=float(np.sqrt(np.mean((ours - theirs) ** 2)) / theirs.std()),
            top_1_agreement=float(np.mean(ours.argmax(-1) == theirs.argmax(-1))),
            choices=len(theirs),
        )
        for theirs, ours in zip(expected, found, strict=True)
    ]


def _logits(engine: Qwen3TtsEngine, request: SegmentRequest, codes: Codes) -> list[Floats]:
    talker, prompter = engine.talker, engine.prompter
    fed_back = talker.embed(codes[:-1]) + prompter.padding
    embeddings = np.concatenate([prompter.embed(prompter.build(request)), fed_back])
    hidden = talker.decoder.extend([Cache()], embeddings[None])[0, -len(codes) :]

    predicted: list[Floats] = []
    for state, frame in zip(hidden, codes, strict=True):
        forced = iter(frame[1:])

        def choose(logits: Floats, forced=forced) -> list[int]:
            predicted.append(logits[0])
            return [next(forced)]

        talker.complete(state[None], frame[:1], choose)
    return [talker.heads[0](hidden), np.stack(predicted)]
