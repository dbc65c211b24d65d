"""Dropping words that were made of a noise, or of nothing. Pure."""

import itertools
import statistics
from dataclasses import replace

import numpy as np

from antiphon_workers.recognition.hearing import aligner, evidence
from antiphon_workers.recognition.hearing.asking import Hearing, Reach, Sound, Terms, plainly
from antiphon_workers.recognition.hearing.hotwords import sounds_like
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Hypothesis

NO_SPEECH_PROBABILITY = 0.9

LIKELY_PROBABILITY = 0.5
"""Less confident words are not believed unless the detector was sure of speech."""

UNSURE_PROBABILITY = 0.75

SPARSE_SECONDS = 2.0
"""With more audio than this for each word, the model may have taken speech for noise."""

MARGIN_SAMPLES = SAMPLE_RATE_HZ // 4

SILENT_LEVEL = 2**-14
"""Digital silence, with room for dither."""

SOUNDLESS_SECONDS = 0.04
GUESS_PROBABILITY = 0.6
"""The words that Parakeet adds to speech that was broken off start where the sound ends, and
reach a confidence of 0.57."""

FRAGMENT_PROBABILITY = 0.75
FRAGMENT_SECONDS = 0.25
"""Where the sound stops dead so soon after a word began, the word itself is a guess."""

WILD_PROBABILITY = 0.15
"""So is such a brief last word where the sound fades, if the model has this little faith in it."""


def nothing(heard: Hypothesis) -> Hypothesis:
    return Hypothesis("", heard.language)


def confidence(heard: Hypothesis) -> float | None:
    """The mean over its words, if the engine gives any."""
    values = [word.confidence for word in heard.words if word.confidence is not None]
    return statistics.fmean(values) if values else None


def is_at_least(heard: Hypothesis, least: float) -> bool:
    return (sure := confidence(heard)) is None or sure >= least


def is_unsure(heard: Hypothesis) -> bool:
    return not is_at_least(heard, UNSURE_PROBABILITY)


def believed_alone(terms: Terms, sound: Sound, heard: Hypothesis) -> Hearing[Hypothesis]:
    """What is left of a hearing that had no context."""
    policies = terms.policies
    if sound.settled:
        return heard
    if not sound.sure and (
        heard.no_speech >= NO_SPEECH_PROBABILITY
        or (sound.reach is Reach.FAINT and not is_at_least(heard, policies.certain))
    ):
        return nothing(heard)
    if not policies.other_margins:
        return heard

    believed = sound.sure or (not terms.request.hotwords and is_at_least(heard, policies.certain))
    sparse = len(heard.words) * SPARSE_SECONDS < sound.seconds
    if not terms.final or (believed and not sparse):
        return heard if believed else nothing(heard)
    again = yield from _with_other_margins(terms if sound.sure else terms.without_hotwords(), sound)
    again = without_invented_ending(sound, again)
    least = LIKELY_PROBABILITY if sound.sure else policies.certain
    if sparse and len(again.words) > len(heard.words) and is_at_least(again, least):
        return again
    confirmed = sounds_like(heard.text, again.text) and is_at_least(heard, LIKELY_PROBABILITY)
    return heard if believed or confirmed else nothing(heard)


def without_invented_ending(sound: Sound, heard: Hypothesis) -> Hypothesis:
    """A model finishes a broken-off sentence with doubtful words that have no sound."""
    if not (heard.words and aligner.is_timed(heard)):
        return heard
    end_s, abrupt = evidence.end_of_sound(sound.audio)
    kept, promised = list(heard.words), len(aligner.letters(sound.settled))
    while len(kept) > 1 and aligner.letters_of(kept[:-1]) >= promised:
        word = kept[-1]
        if word.confidence is None:
            break
        sounded_s, least = end_s - word.start_seconds, 0.0
        if sounded_s < FRAGMENT_SECONDS:
            cut_off = abrupt and word.end_seconds > end_s - 2 * SOUNDLESS_SECONDS
            least = FRAGMENT_PROBABILITY if cut_off else WILD_PROBABILITY
        if sounded_s < SOUNDLESS_SECONDS:
            least = max(least, GUESS_PROBABILITY)
        if word.confidence >= least:
            break
        kept.pop()
    if len(kept) == len(heard.words):
        return heard
    return replace(aligner.cut(heard, aligner.letters_of(kept))[0], ending_in_doubt=True)


def without_finished_lead(before: Samples, sound: Sound, heard: Hypothesis) -> Hypothesis:
    """If the earlier speech was broken off, the model finishes that in the silence after it."""
    if sound.settled or not (heard.words and evidence.end_of_sound(before)[1]):
        return heard
    starts_s = evidence.start_of_speech(sound.activity) - FRAGMENT_SECONDS / 2
    invented = itertools.takewhile(
        lambda word: word.end_seconds < starts_s and (word.confidence or 1) < GUESS_PROBABILITY,
        heard.words[:-1],
    )
    return aligner.cut(heard, aligner.letters_of(list(invented)))[1]


def _with_other_margins(terms: Terms, sound: Sound) -> Hearing[Hypothesis]:
    """Without the digital silence at its ends or, if it has none, with some.

    That moves every band's mean. It is enough to bring out speech that the model took for noise,
    and to lose the "Yeah." that it made of a noise.
    """
    terms.trace.count("heard_with_other_margins")
    sounding = np.flatnonzero(np.abs(sound.audio) > SILENT_LEVEL)
    start, end = (int(sounding[0]), int(sounding[-1]) + 1) if len(sounding) else (0, 0)
    if len(sound.audio) - (end - start) >= MARGIN_SAMPLES // 4:
        audio = sound.audio[start:end]
    else:
        start, audio = -MARGIN_SAMPLES, np.pad(sound.audio, MARGIN_SAMPLES)
    heard = yield from plainly(terms, replace(sound, audio=audio))
    return aligner.moved(heard, start / SAMPLE_RATE_HZ)
