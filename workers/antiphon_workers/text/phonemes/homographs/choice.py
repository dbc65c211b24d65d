"""Chooses a reading, by a linear model over the clues around the word.

A reading's score is the sum of its own weights and of those of its roles. A role's weights are
shared by all words, so what is learnt of "please close" serves "please record" too.
`python -m benchmarks.homographs.derive` writes the weights.
"""

from collections.abc import Iterator
from importlib import resources

from antiphon_workers.text.phonemes.homographs.clues import Clues
from antiphon_workers.text.phonemes.homographs.readings import READINGS, Reading

TABLE = resources.files(__package__) / "weights.txt"
UNIT = 0.1
"""The table holds whole multiples of this, in log odds."""

_SURE = 1.5
"""The log odds at which a word that has no weights of its own is taken to have a role."""


def terms(clues: Clues, name: str, roles: str) -> Iterator[tuple[str, str]]:
    """The row and the feature of each weight that adds to a reading's score."""
    if name:
        yield from ((name, feature) for feature in clues.meaning())
    # A form in -s has the weights of its stem's role, and more.
    rows = {*roles, *roles.lower()}
    if rows:
        yield from ((row, feature) for feature in clues.grammar() for row in rows)


def choose(clues: Clues) -> Reading:
    """The reading of a word that is one of `READINGS`."""
    readings = READINGS[clues.word.lower()]
    return max(readings, key=lambda reading: _score(clues, reading.name, reading.roles))


def is_verb(clues: Clues) -> bool | None:
    """For any word that can be a verb or a noun. None if the words around it leave that open."""
    word = clues.word.lower()
    verb, noun = "VN" if word.endswith("s") and not word.endswith("ss") else "vn"
    odds = _score(clues, "", verb) - _score(clues, "", noun)
    return odds > 0 if abs(odds) >= _SURE else None


def _score(clues: Clues, name: str, roles: str) -> float:
    return UNIT * sum(_WEIGHTS.get(term, 0) for term in terms(clues, name, roles))


def _read() -> Iterator[tuple[tuple[str, str], int]]:
    for line in TABLE.read_text("utf-8").splitlines():
        if not line.startswith("#"):
            row, *fields = line.split()
            for feature, weight in zip(fields[::2], fields[1::2], strict=True):
                yield (row, feature), int(weight)


_WEIGHTS = dict(_read())
