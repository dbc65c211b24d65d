"""The sounds that each word can have, from `readings.txt`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from importlib import resources

_VOWELS = re.compile("[aeiouæɐɑɒɔəɚɛɜɪʊʌᵻᵊAIOQWY]+")  # espeak-ng's and Kokoro's
_AMERICAN = str.maketrans({"ɒ": "ɑː", "A": "æ", "Y": ""})
_BRITISH = str.maketrans({"æ": "a", "A": "ɑː", "Y": "j", "ɚ": "ə", "ᵻ": "ɪ"})


@dataclass(frozen=True)
class Reading:
    name: str
    """A form in -s has the name of its stem's reading."""
    roles: str
    american: str
    british: str

    def sound(self, accent: str) -> str:
        return self.american if accent == "en-US" else self.british


def is_nearest(sound: str, wanted: str, others: Sequence[str]) -> bool:
    """Whether `sound` is a way of saying `wanted`, and not any of `others`."""

    def likeness(other: str) -> tuple[bool, float]:
        return _stressed(sound) == _stressed(other), SequenceMatcher(None, sound, other).ratio()

    return sound == wanted or likeness(wanted) > max(map(likeness, others))


def _stressed(sound: str) -> int:
    """How many syllables come before the main stress."""
    return len(_VOWELS.findall(sound.partition("ˈ")[0]))


def _reading(word: str, name: str, roles: str, sound: str) -> Reading:
    american, _, british = sound.partition("/")
    if not british:
        british = re.sub("(?<=ː)ɹ", "", sound).replace("oʊ", "əʊ").replace("ɔɹ", "ɒɹ")
    name = word if name == "-" else f"{word}_{name}"
    return Reading(
        name, roles.strip("-"), american.translate(_AMERICAN), british.translate(_BRITISH)
    )


def _in_s(reading: Reading) -> Reading:
    last = reading.american[-1]
    ending = "ᵻz" if last in "szʃʒ" else "s" if last in "ptkfθ" else "z"
    return replace(
        reading,
        roles="V" if reading.roles == "v" else "N",
        american=reading.american + ending,
        british=reading.british + ending.translate(_BRITISH),
    )


def _entries() -> Iterator[tuple[str, tuple[Reading, ...]]]:
    for line in (
        resources.files(__package__).joinpath("readings.txt").read_text("utf-8").splitlines()
    ):
        if not line.startswith("#"):
            head, *fields = line.split()
            word = head.removesuffix("+s")
            readings = [_reading(word, *fields[at : at + 3]) for at in range(0, len(fields), 3)]
            yield word, tuple(readings)
            if head != word:
                yield f"{word}s", tuple(map(_in_s, readings))


READINGS = dict(_entries())
