"""The pronouncing dictionary of Kokoro's makers, which gave the model its English in training.

It is in the model's own symbols, and comes from their package `misaki`. A "gold" file has the
entries that they checked, some with a sound for each part of speech, and a "silver" file has more.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TypeAlias

from antiphon_workers.runtime.engine import SetupError

Entry: TypeAlias = Mapping[str, str]
"""Sounds by part of speech, such as "VERB". There is always one for `USUAL`."""

USUAL = "DEFAULT"
BEFORE_A_PAUSE = "None"
VOWELS = "AIOQWYaiuæɑɒɔəɛɜɪʊʌᵻ"

_PREFIXES = {"en-US": "us", "en-GB": "gb"}
# The files have a flap and a glottal stop, which the model's first version learnt as these.
_AS_LEARNT = str.maketrans("ɾʔ", "Tt")


class Dictionary:
    def __init__(self, folder: Path, accent: str) -> None:
        self._american = accent == "en-US"
        self._entries: dict[str, str | dict[str, str | None]] = {}
        for grade in ("silver", "gold"):
            name = f"misaki/data/{_PREFIXES[accent]}_{grade}.json"
            try:
                entries = json.loads((folder / name).read_bytes())
                if not all(type(each) is str or each[USUAL] for each in entries.values()):
                    raise ValueError
            except (ValueError, AttributeError, LookupError, TypeError):
                raise SetupError(f"{name} is not a dictionary of sounds like the makers'") from None
            self._entries |= entries

    def find(self, word: str) -> Entry:
        """Its entry, or one made from its stem's. It is empty if there is neither."""
        for spelling in dict.fromkeys((word, word[:1].lower() + word[1:])):
            if entry := self._listed(spelling):
                return entry
        for stem, ending in _stems(word):
            if entry := self._listed(stem) or self._listed(stem[:1].lower() + stem[1:]):
                if ending != "s":
                    entry = {USUAL: entry.get("VERB", entry[USUAL])}
                return {role: self._inflected(sound, ending) for role, sound in entry.items()}
        return {}

    def _listed(self, word: str) -> Entry:
        entry = self._entries.get(word, {})
        sounds = {USUAL: entry} if isinstance(entry, str) else entry
        return {role: each.translate(_AS_LEARNT) for role, each in sounds.items() if each}

    def _inflected(self, stem: str, ending: str) -> str:
        vowel, last = "ᵻ" if self._american else "ɪ", stem[-1]
        if ending == "s":
            return stem + (f"{vowel}z" if last in "szʃʒʧʤ" else "s" if last in "ptkfθ" else "z")
        if self._american and last == "t" and stem[-2:-1] in f"{VOWELS}ɹ":
            stem = f"{stem[:-1]}T"
        if ending == "ed":
            return stem + (f"{vowel}d" if last in "td" else "t" if last in "pkfθsʃʧ" else "d")
        return f"{stem}ɪŋ"


def _stems(word: str) -> Iterator[tuple[str, str]]:
    """What it may be a regular form of, likeliest first. A short stem would match by chance."""
    guesses = []
    if word.endswith(("'s", "s'")):
        guesses = [(word[:-2], "s")]
    elif word.endswith("ies"):
        guesses = [(f"{word[:-3]}y", "s"), (word[:-1], "s")]
    elif not word.islower():  # a name that only looks like a form, as "Andres" and "Manning" do
        return
    elif word.endswith("s") and not word.endswith("ss"):
        guesses = [(word[:-1], "s"), *([(word[:-2], "s")] * word.endswith("es"))]
    elif word.endswith("ed") and not word.endswith("eed"):
        guesses = [(word[:-1], "ed"), (word[:-2], "ed")]
    elif word.endswith("ing") and not word.endswith("ring"):  # a British stem has lost its r
        guesses = [(f"{word[:-3]}e", "ing"), (word[:-3], "ing")]
    yield from ((stem, ending) for stem, ending in guesses if len(stem) > 2)
