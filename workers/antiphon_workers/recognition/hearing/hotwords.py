"""Telling hotwords that were spoken from hotwords that the model copied out of its prompt. Pure."""

import itertools
from collections.abc import Sequence
from difflib import SequenceMatcher

from antiphon_workers.recognition.hearing.aligner import letters
from antiphon_workers.recognition.hearing.asking import Sound, Terms
from antiphon_workers.runtime.recognition import Hypothesis
from antiphon_workers.text.words import split_words

MIN_LIKENESS = 0.5
"""A name misheard ("anti-fawn") still shares half its letters with the right spelling."""

NO_SPEECH_PROBABILITY = 0.6
"""Whisper's own threshold for suspecting silence."""


def may_be_echoed(terms: Terms, sound: Sound, heard: Hypothesis) -> bool:
    """Whether what was heard with hotwords must be checked against a hearing without them."""
    hotwords, new = terms.request.hotwords, heard.text.removeprefix(sound.settled)
    if not (hotwords and letters(new)):
        return False
    if not (sound.sure or sound.settled):
        return True  # Any model can be steered to make a hotword of a noise.
    return terms.policies.prompted and (
        heard.no_speech > NO_SPEECH_PROBABILITY or looks_copied(new, hotwords)
    )


def looks_copied(text: str, hotwords: Sequence[str]) -> bool:
    """Whether the text is nothing but hotwords, or has two of them in the list's order."""
    rest = written = letters(text)
    listed = [word for word in map(letters, hotwords) if word]
    for word in sorted(listed, key=len, reverse=True):
        rest = rest.replace(word, "")
    only_listed = bool(written) and (not rest or written in "".join(listed))
    return only_listed or any(a + b in written for a, b in itertools.pairwise(listed))


def was_spoken(text: str, unprompted: str) -> bool:
    """Whether each word that the hotwords brought in stands for something heard without them."""
    words, plain = ([letters(word) for word in split_words(each)] for each in (text, unprompted))
    changes = SequenceMatcher(None, words, plain, autojunk=False).get_opcodes()
    return all(
        sounds_like("".join(words[start:end]), "".join(plain[plain_start:plain_end]))
        for _, start, end, plain_start, plain_end in changes
        if start < end
    )


def sounds_like(text: str, other: str) -> bool:
    matcher = SequenceMatcher(None, letters(text), letters(other), autojunk=False)
    return matcher.ratio() >= MIN_LIKENESS
