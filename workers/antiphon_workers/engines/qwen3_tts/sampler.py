"""Picks codes from logits, in the order of transformers' logits processors."""

import numpy as np

from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3_tts.checkpoint import Draw


def penalise(logits: Floats, earlier: list[int], penalty: float) -> Floats:
    """Make each code that was picked before less likely, once however often it was picked."""
    penalised = logits.copy()
    repeated = logits[earlier]
    penalised[earlier] = np.where(repeated < 0, repeated * penalty, repeated / penalty)
    return penalised


def pick(logits: Floats, draw: Draw, random: np.random.Generator) -> int:
    """Unless it is greedy, this takes exactly one number from `random`."""
    if draw.temperature == 0:
        return int(logits.argmax())
    kept = min(draw.top_k or len(logits), len(logits))
    codes = np.flatnonzero(logits >= np.partition(logits, -kept)[-kept])
    codes = codes[np.argsort(-logits[codes], kind="stable")]
    scores = logits[codes].astype(np.float64)
    mass = np.exp((scores - scores[0]) / draw.temperature).cumsum()
    nucleus = mass[mass.searchsorted(draw.top_p * mass[-1])]
    return int(codes[mass.searchsorted(random.random() * nucleus)])
