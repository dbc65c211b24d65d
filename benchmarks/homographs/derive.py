"""Derives the weights that choose between a word's sounds.

python -m benchmarks.homographs.derive DATA [--hold-out FOLD]

It fits a multinomial logistic regression, with an L1 penalty that keeps the table small, to
WikipediaHomographData's training sentences and to `speech.tsv`. It reads no test sentence.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from antiphon_workers.text.phonemes.homographs import choice
from antiphon_workers.text.phonemes.homographs.clues import Clues
from antiphon_workers.text.phonemes.homographs.readings import READINGS
from benchmarks.homographs.sentences import DATA_HELP, Sentence, marked, wikipedia

HEADER = """\
# Written by `python -m benchmarks.homographs.derive`; see choice.py. A line has a role or a
# reading, and then features with their weights. Derived from the training sentences of
# WikipediaHomographData (Kyle Gorman, Vitaly Nikolaev and Gleb Mazovetskiy, with their annotators;
# Apache-2.0; commit 8f008f0), and from model-written sentences of conversation.
"""
FOLDS = 5
WORDS_A_FRAME, FRAME_WEIGHT, SPEECH_WEIGHT = 24, 0.25, 3.0
L1, L2, STEPS, RATE = 0.3, 0.12, 250, 0.5


def speech() -> Iterator[tuple[Sentence, float]]:
    """`speech.tsv`'s sentences with their weights. A frame is filled with words of its role."""
    draws = random.Random(0)
    for sentence in marked("speech.tsv"):
        if sentence.word:
            yield sentence, SPEECH_WEIGHT
            continue
        fitting = [
            (word, reading)
            for word, readings in READINGS.items()
            for reading in readings
            if sentence.reading in reading.roles
        ]
        for word, reading in draws.sample(fitting, min(WORDS_A_FRAME, len(fitting))):
            word = word if sentence.before else word.capitalize()
            yield replace(sentence, reading=reading.name, word=word), FRAME_WEIGHT


def clues_of(sentence: Sentence) -> Clues:
    return Clues(sentence.before.replace("’", "'"), sentence.word, sentence.after.replace("’", "'"))


def fit(examples: Sequence[tuple[Sentence, float]]) -> dict[tuple[str, str], int]:
    columns: dict[tuple[str, str], int] = {}
    entries, owners, right = [], [], []  # a candidate is one reading of one example
    for number, (sentence, _) in enumerate(examples):
        clues, readings = clues_of(sentence), READINGS[sentence.word.lower()]
        assert sentence.reading in [reading.name for reading in readings], sentence
        for reading in readings:
            terms = sorted(choice.terms(clues, reading.name, reading.roles))
            entries += [(len(owners), columns.setdefault(term, len(columns))) for term in terms]
            owners.append(number)
            right.append(reading.name == sentence.reading)
    candidate, column = np.array(entries).T
    owner, target = np.array(owners), np.array(right)
    importance = np.array([weight for _, weight in examples])[owner]

    weights, squares = np.zeros(len(columns)), np.full(len(columns), 1e-2)
    for _ in range(STEPS):  # AdaGrad, with a proximal step for the penalties
        odds = np.exp(np.bincount(candidate, weights[column]))
        errors = (odds / np.bincount(owner, odds)[owner] - target) * importance
        gradient = np.bincount(column, errors[candidate])
        squares += gradient**2
        step = RATE / np.sqrt(squares)
        weights -= step * gradient
        weights = np.sign(weights) * np.maximum(np.abs(weights) - step * L1, 0) / (1 + step * L2)
    rounded = np.rint(weights / choice.UNIT).astype(int).tolist()
    return {term: weight for term, weight in zip(columns, rounded, strict=True) if weight}


def is_right(weights: dict[tuple[str, str], int], sentence: Sentence) -> bool:
    clues = clues_of(sentence)
    best = max(
        READINGS[sentence.word.lower()],
        key=lambda r: sum(weights.get(term, 0) for term in choice.terms(clues, r.name, r.roles)),
    )
    return best.name == sentence.reading


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help=DATA_HELP)
    parser.add_argument(
        "--hold-out",
        type=int,
        choices=range(FOLDS),
        help="write nothing, and score this fifth of the training sentences: for trying a change",
    )
    arguments = parser.parse_args()
    training = [
        each for each in wikipedia(arguments.data, "train") if each.word.lower() in READINGS
    ]
    kept = [each for at, each in enumerate(training) if at % FOLDS != arguments.hold_out]
    weights = fit([*((each, 1.0) for each in kept), *speech()])
    print(f"{len(weights)} weights")
    if arguments.hold_out is not None:
        held = training[arguments.hold_out :: FOLDS]
        print(f"{np.mean([is_right(weights, each) for each in held]):.2%} of {len(held)} held out")
        return
    rows = defaultdict(list)
    for (row, feature), weight in sorted(weights.items()):
        rows[row].append(f"{feature} {weight}")
    lines = "".join(f"{row} {' '.join(fields)}\n" for row, fields in rows.items())
    Path(str(choice.TABLE)).write_text(HEADER + lines, "utf-8")


if __name__ == "__main__":
    main()
