"""A model whose answers are written out: for each frame, the probabilities of a few tokens."""

import numpy as np

from tests.support.checkpoints.parakeet import BLANK, PIECES


def play(search, frames, duration=1):
    """Other tokens are all but impossible, and frames past the script are blank."""
    while not search.done:
        scores = np.full((len(search.waiting), BLANK + 1), -40.0, np.float32)
        for row, path in zip(scores, search.waiting, strict=True):
            row[BLANK] = -30.0 if path.frame < len(frames) else 0.0
            for piece, probability in dict(*frames[path.frame : path.frame + 1]).items():
                row[PIECES.index(piece) if piece else BLANK] = np.log(probability)
        moves = np.eye(5, dtype=np.float32)[[duration] * len(scores)]
        search.advance(scores, moves, np.zeros((len(scores), 1), np.float32))


def spelling(text, probability=0.99):
    """A letter a frame."""
    pieces = [p for word in text.split() for p in (f"▁{word[0]}", *word[1:])]
    return [{piece: probability} for piece in pieces]
