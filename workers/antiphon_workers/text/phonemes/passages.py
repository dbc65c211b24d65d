"""Gives a spoken text its phonemes, one passage of bounded length at a time.

A few written characters can stand for thousands of phonemes, so the bound is on what is spoken, and
nothing is done for a passage before it is asked for.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from typing import Protocol

import regex

from antiphon_workers.text.origins import Origin
from antiphon_workers.text.phonemes.alignment import is_sound, word_starts
from antiphon_workers.text.phonemes.homographs.choice import choose
from antiphon_workers.text.phonemes.homographs.clues import Clues
from antiphon_workers.text.phonemes.homographs.readings import READINGS, is_nearest
from antiphon_workers.text.spoken import Spoken

# Sounds written with no vowel, in one spelling each. espeak-ng would say their letters' names.
_INTERJECTIONS = {"shh": "ʃʃʃ", "mmm": "mmmmm", "hmm": "hmmm", "mm-hmm": "mmhˈmm", "mm-mm": "ˈmʔm"}
_INTERJECTIONS |= {"psst": "psst", "pfft": "pft", "brr": "bˈɜːɹ", "grr": "ɡɹˈɜːɹ", "zzz": "zzz"}
_INTERJECTIONS |= {"tsk": "tsk"}

# A word without the marks around it. Each part of a hyphenated word is one.
_WORD = regex.compile(
    r"\b[Mm]m-h?mm\b|[^,.;:!?-](?:[^,.;:!?-]|[,.;:!?-]+(?=\d)|[,.;:!?]+(?=\w))*|-(?=\d)\S*\w"
)
_NEARBY_CHARACTERS = 120


class Reader(Protocol):
    """What gives phonemes. `espeak.Espeak` is the usual one."""

    accent: str

    def passage(self, text: str) -> str: ...

    def alone(self, words: Iterable[str]) -> Iterator[str]: ...


@dataclass(frozen=True)
class Word:
    text: str
    after: str
    """The text between it and the next word."""
    origin: Origin
    is_letter: bool
    """It is a capital that is said by name."""
    sentence: tuple[str, str, str]
    """Some text before it, the word, and some text after it."""
    phonemes: str = ""
    gap: str = ""
    """The spaces and marks between its phonemes and the next word's. There may be none."""
    rivals: tuple[str, ...] = ()
    """The sounds that a homograph was judged not to have here."""

    @property
    def is_interjection(self) -> bool:
        return self.text.lower() in _INTERJECTIONS and not self.text.isupper()


def passages(
    spoken: Spoken, reader: Reader, most: int, *, by_word: bool = True
) -> Iterator[list[Word]]:
    """The words with their phonemes, in runs of about `most` symbols or fewer.

    A longer run has only one word. Without `by_word`, the first word of a run may be given the
    phonemes of all, which saves a millisecond or two before the first audio.
    """
    words, done = _words(spoken), 0
    if words and len(spoken.text) <= most and len(whole := _phonemes(words, reader)) <= most:
        if by_word or any(word.is_interjection or word.text.lower() in READINGS for word in words):
            yield _shared_out(
                whole, words, list(reader.alone(w.text for w in words)), reader.accent
            )
        else:
            yield [replace(words[0], phonemes=whole)]
        return
    while done < len(words):
        alone, symbols = [], 0
        for phonemes in reader.alone(word.text for word in islice(words, done, None)):
            alone.append(phonemes)
            if (symbols := symbols + len(phonemes) + 1) > most:
                del alone[_cut(words[done : done + len(alone)], alone) :]
                break
        run = words[done : done + len(alone)]
        yield _shared_out(_phonemes(run, reader), run, alone, reader.accent)
        done += len(run)


def _words(spoken: Spoken) -> list[Word]:
    places = [
        (word.start + found.start(), word.start + found.end(), word.origin)
        for word in spoken.words
        for found in _WORD.finditer(word.text)
    ]
    text, words = spoken.text, []
    following = [start for start, _, _ in places[1:]] + [len(text)]
    for (start, end, origin), until in zip(places, following, strict=False):
        word, before = text[start:end], text[max(start - _NEARBY_CHARACTERS, 0) : start]
        sentence = before, word, text[end : end + _NEARBY_CHARACTERS]
        words.append(Word(word, text[end:until], origin, start in spoken.letters, sentence))
    return words


def _cut(words: Sequence[Word], alone: Sequence[str]) -> int:
    """How many words of a run that is too long to keep: those up to a pause near its middle."""
    ends = list(accumulate(len(phonemes) + 1 for phonemes in alone))

    def fitness(count: int) -> tuple[bool, bool, bool, bool, float]:
        last, length = words[count - 1], ends[count - 1]
        return (
            length >= ends[-1] / 6,
            " " in last.after,
            bool(last.after.strip()),
            last.origin != words[count].origin,
            -abs(length - ends[-1] / 2),
        )

    return max(range(1, len(words)), key=fitness, default=1)


def _phonemes(words: Sequence[Word], reader: Reader) -> str:
    return reader.passage("".join(word.text + _after(word, reader) for word in words).rstrip())


def _shared_out(
    passage: str, words: Sequence[Word], alone: Sequence[str], accent: str
) -> list[Word]:
    bounds = pairwise([*word_starts(passage, alone), len(passage)])
    said = []
    for word, (start, stop) in zip(words, bounds, strict=True):
        end = next((at for at in range(stop, start, -1) if is_sound(passage[at - 1])), start)
        said.append(replace(word, phonemes=passage[start:end], gap=passage[end:stop]))
    return [_corrected(word, accent) for word in said]


def _after(word: Word, reader: Reader) -> str:
    """espeak-ng takes an English "A" for the article, unless a hyphen and a space follow it."""
    hinted = reader.accent and word.is_letter and word.text == "A" and word.after in (" ", "-")
    return "- " if hinted else word.after


def _corrected(word: Word, accent: str) -> Word:
    if word.is_interjection:
        return replace(word, phonemes=_INTERJECTIONS[word.text.lower()])
    if not (accent and (readings := READINGS.get(word.text.lower()))):
        return word
    chosen = choose(Clues(*word.sentence))
    sound = chosen.sound(accent)
    rivals = tuple(reading.sound(accent) for reading in readings if reading is not chosen)
    # Where espeak-ng chose the same, its own phonemes suit the voice and the next word best.
    agreed = is_nearest(word.phonemes, sound, rivals)
    return replace(word, phonemes=word.phonemes if agreed else sound, rivals=rivals)
