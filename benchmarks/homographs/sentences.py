"""Sentences in which one homograph's reading is known."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
DATA_HELP = "a checkout of github.com/google-research-datasets/WikipediaHomographData"


@dataclass(frozen=True)
class Sentence:
    reading: str
    before: str
    word: str
    after: str


def rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text("utf-8").splitlines(), delimiter="\t"))


def wikipedia(data: Path, split: str) -> Iterator[Sentence]:
    for path in sorted((data / "data" / split).glob("*.tsv")):
        for row in rows(path):
            text, start, end = row["sentence"].encode(), int(row["start"]), int(row["end"])
            parts = text[:start], text[start:end], text[end:]
            yield Sentence(row["wordid"], *(part.decode(errors="ignore") for part in parts))


def marked(name: str) -> Iterator[Sentence]:
    """A file's lines, each of a label, a tab, and sentences that have one word in brackets."""
    for line in (HERE / name).read_text("utf-8").splitlines():
        if not line.startswith("#"):
            label, texts = line.split("\t")
            for text in texts.split(" | "):
                yield Sentence(label, *text.replace("]", "[").split("["))
