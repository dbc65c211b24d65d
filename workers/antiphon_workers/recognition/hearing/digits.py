"""Keeping the count of dictated digits. Pure.

Every model loses count when a digit repeats, and is confident all the same. So the syllables are
counted too. That is done for English only; elsewhere a long run just gets a notice.
"""

import itertools
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from antiphon_workers.recognition.hearing import aligner
from antiphon_workers.recognition.hearing.asking import Sound
from antiphon_workers.recognition.hearing.outcome import Doubt, Outcome
from antiphon_workers.recognition.hearing.syllables import Syllable, syllables
from antiphon_workers.runtime.recognition import Hypothesis, TimedWord

NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

_SYLLABLES = {"0": (1, 2), "7": (2, 2)}
"""The fewest and the most that show in the sound. Other digits have one."""

MAX_TRUSTED_RUN = 4
"""A model counts a longer run of one digit worse than the syllables do. Up to here, a difference
between the two only gets a notice."""

PAIRS_SHARE = 0.4
"""A numeral that was said in pairs, as "eighty-eight", has half a syllable more for each digit."""

MIN_LIKENESS = 0.6
"""One digit, said again, is at least this like the others of its run."""

_PAUSE_SHARE = 1.45
"""A gap between digits that is this many times the usual one ends a group."""

_DIGIT = rf"(?:\d|\b(?:{'|'.join(NAMES)})\b)"
_STRING = re.compile(rf"(?<![\w$€£]){_DIGIT}(?:[\s,.-]*{_DIGIT})+(?!\w)", re.IGNORECASE)
_YEAR = re.compile(r"(19|20)\d\d")
_QUANTITY = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d\d?)?|[1-9]\d{0,2}00+|\d\d?([.,]\d\d?)?")
"""Such a numeral was more likely said as "two thousand" or "sixty-six" than digit by digit."""


@dataclass(frozen=True)
class Dictated:
    """A string of digits in which one repeats."""

    start: int
    end: int
    """Its place in the text."""
    digits: str
    spelt: bool

    @property
    def run(self) -> tuple[int, int]:
        """Where its longest run of one digit starts and ends."""
        runs = re.finditer(r"(.)\1*", self.digits)
        return max(runs, key=lambda run: len(run[0])).span()


def dictated(text: str) -> Iterator[Dictated]:
    for string in _STRING.finditer(text):
        names = re.findall(_DIGIT, string[0].lower())
        digits = "".join(name if name.isdigit() else str(NAMES.index(name)) for name in names)
        if re.search(r"(.)\1", digits) and not _QUANTITY.fullmatch(string[0]):
            yield Dictated(*string.span(), digits, not any(map(str.isdigit, names)))


def can_count(word: str, language: str) -> bool:
    """Whether the syllables can tell how often it was said. `word` is bare and in small letters."""
    digit = str(NAMES.index(word)) if word in NAMES else word
    return _is_english(language) and len(digit) == 1 and digit.isdigit() and digit not in _SYLLABLES


def counted(sound: Sound, outcome: Outcome, language: str) -> Outcome:
    """With a long run as long as the sound shows it to be, and a notice where the two differ."""
    heard, doubted = outcome.hypothesis, False
    strings = list(dictated(heard.text))
    english = _is_english(language or heard.language)
    spoken = syllables(sound.audio) if strings and english else []
    for string in reversed(strings):
        first, last = string.run
        run, long = last - first, last - first > MAX_TRUSTED_RUN
        own = _within(string, heard, spoken) if english else None
        fewest, most = (_syllables_in(string.digits, bound) for bound in (0, 1))
        if own is None or fewest <= len(own) <= most:
            doubted |= long and (own is None or "0" in string.digits)
            continue
        said = _recounted(string, own)
        in_pairs = not string.spelt and len(own) - most >= PAIRS_SHARE * run
        if said and long and not in_pairs and string.start >= len(sound.settled):
            heard = _rewritten(heard, string, said)
        by_digit = string.spelt or len(string.digits) > 4 or len(own) < fewest
        alone = aligner.letters(heard.text) == string.digits and not _YEAR.fullmatch(string.digits)
        doubted |= (by_digit and run > 2) or (bool(said) and (by_digit or alone))
    doubts = (*outcome.doubts, *[(Doubt.DIGITS, 0, len(sound.audio))] * doubted)
    return Outcome(heard, doubts)


def swallowed(shares: dict[Sound, Hypothesis]) -> set[Sound]:
    """The wordless sounds beside a numeral, which a model writes as one word across any pause."""
    found: set[Sound] = set()
    for edge, order in (r"\d\W?\d\W*$", list(shares)), (r"^\W*\d\W?\d", list(shares)[::-1]):
        for sound, beside in itertools.pairwise(order):
            if not shares[beside].text and (sound in found or re.search(edge, shares[sound].text)):
                found.add(beside)
    return found


def _is_english(language: str) -> bool:
    return (language or "en").startswith("en")


def _syllables_in(digits: str, bound: int) -> int:
    return sum(_SYLLABLES.get(digit, (1, 1))[bound] for digit in digits)


def _around(string: Dictated, heard: Hypothesis) -> tuple[Hypothesis, Hypothesis]:
    start, end = (len(aligner.letters(heard.text[:edge])) for edge in (string.start, string.end))
    return aligner.cut(heard, start)[0], aligner.cut(heard, end)[1]


def _within(
    string: Dictated, heard: Hypothesis, spoken: Sequence[Syllable]
) -> list[Syllable] | None:
    """The syllables between the words on either side of it, if those have times."""
    before, after = _around(string, heard)
    if (before.text and not before.words) or (after.text and not after.words):
        return None
    since_s = before.words[-1].end_seconds if before.words else -1.0
    until_s = after.words[0].start_seconds if after.words else np.inf
    return [each for each in spoken if since_s < each.seconds < until_s]


def _recounted(string: Dictated, own: Sequence[Syllable]) -> list[tuple[str, Syllable]] | None:
    """Each digit with its first syllable, if the run's all sound alike and its neighbours don't."""
    first, last = string.run
    before, digit, after = string.digits[:first], string.digits[first], string.digits[last:]
    start, end = _syllables_in(before, 1), len(own) - _syllables_in(after, 1)
    if digit in _SYLLABLES or end - start < 3:
        return None
    usual = np.mean([each.shape for each in own[start:end]], axis=0)
    likeness = [float(each.shape @ usual / np.linalg.norm(usual)) for each in own]
    inside, outside = likeness[start:end], likeness[:start][-1:] + likeness[end:][:1]
    if min(inside) < MIN_LIKENESS or max(outside, default=-1) >= statistics.median(inside):
        return None
    digits = before + digit * (end - start) + after
    return [(each, own[_syllables_in(digits[:n], 1)]) for n, each in enumerate(digits)]


def _rewritten(
    heard: Hypothesis, string: Dictated, said: Sequence[tuple[str, Syllable]]
) -> Hypothesis:
    """In the model's form, digits or names, and in the groups that they were said in."""
    before, after = _around(string, heard)
    times = [syllable.seconds for _, syllable in said]
    usual_s = float(np.median(np.diff(times)))
    floor_s = before.words[-1].end_seconds if before.words else 0.0
    limit_s = after.words[0].start_seconds if after.words else np.inf
    words: list[TimedWord] = []
    for (digit, _), at_s, last_s in zip(said, times, [times[0], *times], strict=False):
        start_s = max(at_s - usual_s / 2, words[-1].end_seconds if words else floor_s)
        end_s = min(at_s + usual_s / 2, limit_s)
        paused = at_s - last_s > _PAUSE_SHARE * usual_s
        if string.spelt:
            if paused:
                words[-1] = replace(words[-1], text=f"{words[-1].text},")
            words.append(TimedWord(NAMES[int(digit)], start_s, end_s))
        elif paused or not words:
            words.append(TimedWord(digit, start_s, end_s))
        else:
            words[-1] = replace(words[-1], text=words[-1].text + digit, end_seconds=end_s)
    closing = heard.text[string.end : len(heard.text) - len(after.text)].rstrip()
    words[-1] = replace(words[-1], text=words[-1].text + closing)
    if heard.text[string.start].isupper():
        words[0] = replace(words[0], text=words[0].text.capitalize())
    text = aligner.spaced(before.text, *(word.text for word in words), after.text)
    return replace(heard, text=text, words=(*before.words, *words, *after.words))
