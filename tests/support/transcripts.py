"""Recordings with their transcripts, and word errors as they are counted on conversation."""

import json
import re
from functools import cache

import jiwer
from whisper_normalizer.english import EnglishTextNormalizer

_normalizer = cache(EnglishTextNormalizer)


def entries(folder, **wanted):
    """The lines of a folder's manifest that have the given values."""
    lines = map(json.loads, (folder / "manifest.jsonl").read_text().splitlines())
    return [entry for entry in lines if wanted.items() <= entry.items()]


def said(entry, channel=None):
    """A conversation's words on one channel, or on all."""
    turns = sorted(entry["turns"], key=lambda turn: turn["start_ms"])
    return " ".join(turn["text"] for turn in turns if channel in (None, turn.get("channel")))


def heard(finals, channel=None):
    return " ".join(final.text for final in finals if channel in (None, final.channel))


def scored_words(text):
    """After Whisper's English normaliser, with each digit as a word."""
    return re.sub(r"\d", r" \g<0> ", re.sub(r"\bone\b", "1", _normalizer()(text))).split()


def percent_wrong(pairs):
    """Word errors over pairs of what was said and what was heard."""
    sides = ([" ".join(scored_words(text)) for text in side] for side in zip(*pairs, strict=True))
    return 100 * jiwer.wer(*sides)


def short_answers(entry):
    return [turn for turn in entry["turns"] if len(turn["text"].split()) <= 2]


def is_accounted_for(turn, reply):
    """Whether a reply with word times has a word during the turn, or a notice about that time."""
    finals = [final for final in reply.transcripts if final.channel == turn["channel"]]
    spans = [(word.start_ms - 200, word.end_ms + 200) for final in finals for word in final.words]
    place = rf"on channel {turn['channel']} from ([\d.]+) s to ([\d.]+) s"
    for times in re.findall(place, " ".join(reply.profile.notices)):
        spans.append(tuple(1000 * float(seconds) for seconds in times))
    return any(start < turn["end_ms"] and end > turn["start_ms"] for start, end in spans)


def foreign_words(text):
    """Those with a letter or mark that English lacks. Other foreign words count as word errors."""
    return [word for word in text.split() if not word.replace("’", "'").isascii()]
