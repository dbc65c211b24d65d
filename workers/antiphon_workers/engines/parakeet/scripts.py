"""Mending what the model gets wrong about alphabets. Pure."""

import statistics
from collections import defaultdict
from collections.abc import Sequence

import regex

from antiphon_workers.engines.parakeet.pieces import Piece
from antiphon_workers.engines.parakeet.vocabulary import SCRIPTS, UNKNOWN

SLIP_PIECES = 8
MEANT_PROBABILITY = 0.85
"""A word or two in a second script, and less confident than this, are a slip and not a change."""

_LETTERS = {script: regex.compile(rf"\p{{Script={script}}}") for script in SCRIPTS}


def slipped_from(pieces: Sequence[Piece]) -> str:
    """The script that a text is mostly in, if it strays doubtfully into another."""
    by_script = defaultdict(list)
    for piece in pieces:
        for script, letter in _LETTERS.items():
            if letter.search(piece.text):
                by_script[script].append(piece.probability)
    if len(by_script) < 2:
        return ""
    main = max(by_script, key=lambda script: sum(by_script[script]))
    others = [sure for script, own in by_script.items() if script != main for sure in own]
    return (
        main if len(others) <= SLIP_PIECES and statistics.fmean(others) < MEANT_PROBABILITY else ""
    )


def with_final_sigmas(pieces: Sequence[Piece]) -> list[Piece]:
    """The vocabulary has no ς, so the model learnt to write the unknown token in its place.

    That is certain at the end of a Greek word. Anywhere else the token spells nothing.
    """
    mended: list[Piece] = []
    for index, piece in enumerate(pieces):
        if piece.text != UNKNOWN:
            mended.append(piece)
            continue
        goes_on = any(later.text[:1].isalpha() for later in pieces[index + 1 : index + 2])
        if mended and _LETTERS["Grek"].match(mended[-1].text[-1:]) and not goes_on:
            mended.append(piece._replace(text="ς"))
    return mended
