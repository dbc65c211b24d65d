"""Gives English words the sounds of the makers' dictionary, where it has them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from antiphon_workers.text.phonemes.dictionary import BEFORE_A_PAUSE, USUAL, VOWELS, Dictionary
from antiphon_workers.text.phonemes.homographs.choice import is_verb
from antiphon_workers.text.phonemes.homographs.clues import Clues
from antiphon_workers.text.phonemes.homographs.readings import is_nearest
from antiphon_workers.text.phonemes.passages import Word

# Their sounds before a consonant, and before a vowel. Before a pause they have the dictionary's.
_WEAK_FORMS = {"the": ("ðə", "ði"), "to": ("tə", "tʊ"), "a": ("ɐ", "ɐ"), "an": ("ɐn", "ɐn")}
_WEAK_FORMS |= {"am": ("ɐm", "ɐm")}
_STRESSED_AT_AN_END = ("in", "that")
_MOSTLY_ADJECTIVES = ("closer",)  # so that not being a verb is no sign of their rare noun
_ACRONYM = re.compile(r"[^a-z]{2,}(?:'?s)?")
_UNSTRESSED = str.maketrans("", "", "ˈˌ")


def looked_up(
    passage: Sequence[Word], dictionary: Dictionary, respelt: Callable[[str], str]
) -> list[Word]:
    """`passage` has espeak-ng's phonemes, which `respelt` has turned into the model's symbols."""
    words: list[Word] = []
    for word in reversed(_with_compounds_joined(passage)):
        following = words[-1].phonemes.translate(_UNSTRESSED) if words and word.after == " " else ""
        sound = _sound(word, following, dictionary, respelt) or word.phonemes
        # espeak-ng runs some words together, and the makers don't.
        words.append(replace(word, phonemes=sound, gap=word.gap or " " * (" " in word.after)))
    return words[::-1]


def _with_compounds_joined(passage: Sequence[Word]) -> list[Word]:
    """The dictionary has hyphenated words whole. A part, such as "re", is another word there."""
    words: list[Word] = []
    for word in passage:
        if words and words[-1].after == "-" and words[-1].origin == word.origin:
            first = words.pop()
            word = replace(
                word,
                text=f"{first.text}-{word.text}",
                phonemes=first.phonemes + first.gap + word.phonemes,
                is_letter=first.is_letter or word.is_letter,
                rivals=(),
            )
        words.append(word)
    return words


def _sound(
    word: Word, following: str, dictionary: Dictionary, respelt: Callable[[str], str]
) -> str:
    text = word.text
    if text == "I" and not word.is_letter:
        return "ˌI" if following else "ˈI"
    if word.is_letter or word.is_interjection or _ACRONYM.fullmatch(text):
        return ""  # espeak-ng has chosen between an acronym's letters and a word
    if text.lower() in _WEAK_FORMS and following:
        return _WEAK_FORMS[text.lower()][following[0] in VOWELS]
    entry = dictionary.find(text)
    if word.rivals:
        rivals = [respelt(rival) for rival in word.rivals]
        fitting = (each for each in entry.values() if is_nearest(each, word.phonemes, rivals))
        return next(fitting, "")
    role = USUAL
    if not following and text in _STRESSED_AT_AN_END:
        return _stressed(entry.get(USUAL, ""), "ˈ")
    if not following and BEFORE_A_PAUSE in entry:
        role = BEFORE_A_PAUSE
    elif ("VERB" in entry or "NOUN" in entry) and text.lower() not in _MOSTLY_ADJECTIVES:
        role = {True: "VERB", False: "NOUN", None: USUAL}[is_verb(Clues(*word.sentence))]
    sound = entry.get(role) or entry.get(USUAL, "")
    return _stressed(sound, "ˌ") if text[0].isupper() else sound


def _stressed(sound: str, mark: str) -> str:
    """With `mark` before its first vowel, unless it has a stress."""
    at = next((at for at, symbol in enumerate(sound) if symbol in VOWELS), None)
    if at is None or sound != sound.translate(_UNSTRESSED):
        return sound
    return sound[:at] + mark + sound[at:]
