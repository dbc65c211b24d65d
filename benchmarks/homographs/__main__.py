"""How often a word with two sounds gets the right one, beside espeak-ng by itself.

python -m benchmarks.homographs DATA

Each sentence goes the whole way from text to phonemes. A word is right if its phonemes are nearer
to the labelled reading's than to any other's. `commands.tsv` and the test sentences tuned nothing.
"""

import argparse
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from antiphon_workers.engines.kokoro.phonemes import respelt
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.origins import Origin
from antiphon_workers.text.phonemes.espeak import Espeak
from antiphon_workers.text.phonemes.homographs.readings import READINGS, is_nearest
from antiphon_workers.text.phonemes.passages import passages
from antiphon_workers.text.spoken import Spoken, read_aloud
from antiphon_workers.text.words import written_words
from benchmarks.homographs.sentences import DATA_HELP, Sentence, marked, wikipedia
from benchmarks.report import Row, report
from tests.support import kokoro

Sounds = Callable[[Spoken], Iterable[tuple[Origin | None, str]]]
ESPEAK_VOICES = {"en-US": "en-us", "en-GB": "en"}


def by_espeak(accent: str, corrected: bool) -> Sounds:
    """Corrected, these are Piper's phonemes."""
    espeak = Espeak(ESPEAK_VOICES[accent])
    if not corrected:
        espeak.accent = ""
    return lambda spoken: (
        (word.origin, word.phonemes) for each in passages(spoken, espeak, 240) for word in each
    )


def by_kokoro(accent: str) -> Sounds:
    phonemizer = kokoro.phonemizer()
    return lambda spoken: (
        (symbol.origin, symbol.text)
        for phrase in phonemizer.phrases(spoken, accent, Trace())
        for symbol in phrase.symbols
    )


def is_right(sentence: Sentence, accent: str, sounds: Sounds, spell: Callable[[str], str]) -> bool:
    place = len(written_words(sentence.before + "x")) - 1
    spoken = read_aloud(sentence.before + sentence.word + sentence.after, accent)
    said = "".join(text for at, text in sounds(spoken) if at and at.first <= place <= at.last)
    readings = READINGS.get(sentence.word.lower().replace("é", "e"), ())
    candidates = {reading.name: spell(reading.sound(accent)) for reading in readings}
    return is_nearest(said, candidates.pop(sentence.reading), list(candidates.values()))


def score(
    sentences: list[Sentence], accent: str, sounds: Sounds, spell: Callable[[str], str] = str
) -> str:
    right = sum(is_right(sentence, accent, sounds, spell) for sentence in sentences)
    return f"{right} of {len(sentences)}, {right / len(sentences):.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help=DATA_HELP)
    lists = {
        "Wikipedia's test sentences": list(wikipedia(parser.parse_args().data, "eval")),
        "Commands": list(marked("commands.tsv")),
    }
    rows = []
    for accent in ESPEAK_VOICES:
        for name, sentences in lists.items():
            peer = score(sentences, accent, by_espeak(accent, corrected=False))
            piper = score(sentences, accent, by_espeak(accent, corrected=True))
            ours = score(sentences, accent, by_kokoro(accent), partial(respelt, language=accent))
            rows += [Row(f"{name}, Piper, {accent}", piper, peer)]
            rows += [Row(f"{name}, Kokoro, {accent}", ours, peer)]
    report("Words with two sounds that get the right one", rows, peer="espeak-ng")


if __name__ == "__main__":
    main()
