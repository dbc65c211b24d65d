"""A toy language in which a word is a steady level, with a detector and an engine for it."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from antiphon_workers.recognition.detection.endpointing import WINDOW
from antiphon_workers.recognition.detection.voice_activity import Activity
from antiphon_workers.recognition.task import RecognitionTask
from antiphon_workers.runtime.engine import EngineContext, RequestError
from antiphon_workers.runtime.recognition import (
    Failure,
    Hypothesis,
    RecognitionEngine,
    RecognitionInfo,
    TimedWord,
)
from tests.workers.recognition.calls import RATE, Call, silence

WORD_SECONDS = 0.3


def speech(*parts):
    """An int is a word, a range is several, and a float is seconds of silence."""
    pieces = []
    for part in parts:
        if isinstance(part, float):
            pieces.append(silence(part))
        else:
            words = np.atleast_1d(np.array(part, np.float32))
            pieces.append(np.repeat(0.5 + words / 1024, round(WORD_SECONDS * RATE)))
    return np.concatenate(pieces)


def spelt(words):
    return " ".join(f"w{word}" for word in words)


def apart(words):
    return np.concatenate([speech(word, 0.1) for word in words])


def timed(audio, confidence=None):
    levels, position, words = np.rint((audio[::16] - 0.5) * 1024).astype(int).tolist(), 0, []
    for level, run in itertools.groupby(levels):
        start, position = position, position + len(list(run))
        if level >= 0:
            words.append(TimedWord(f"w{level}", start / 1000, position / 1000, confidence))
    return words


def hypothesis(words, language="en", **fields):
    return Hypothesis(" ".join(word.text for word in words), language, tuple(words), **fields)


def judge(channels):
    """Like the real detector it has a memory: speech rings on for one window."""
    verdicts = []
    for audio, memory in channels:
        loudness = np.abs(audio).reshape(-1, WINDOW).mean(axis=1)
        loud = np.append(bool(memory), loudness > 0.2)
        probabilities = (loud[1:] | loud[:-1]).astype(float)
        verdicts.append(Activity(list(probabilities), list(loudness), b"1" * int(loud[-1])))
    return verdicts


@dataclass(eq=False)
class State:
    request: object
    query: object = None
    steps_left: int = 0


class ToneEngine(RecognitionEngine):
    """Mishears the last word of an interim, as real models do."""

    def __init__(self, steps=2, **info):
        self.info = RecognitionInfo(languages=("en", "de"), precision="none", **info)
        self.steps = steps
        self.live, self.requests, self.queries, self.batch_sizes = set(), [], [], []

    def start(self, request, trace):
        if "forbidden" in request.hotwords:
            raise RequestError("that hotword is forbidden")
        self.live.add(state := State(request))
        return state

    def ask(self, state, query):
        self.queries.append(query)
        if state.query is None:
            self.requests.append(state.request)
        state.query, state.steps_left = query, self.steps

    def step(self, batch):
        self.batch_sizes.append(len(batch))
        for state in batch:
            assert state.steps_left > 0
            state.steps_left -= 1
        return [None if state.steps_left else self.conclude(state) for state in batch]

    def conclude(self, state):
        if "unlucky" in state.request.hotwords:
            return Failure("the model gave up")
        return self.answer(state.query)

    def answer(self, query):
        levels = np.rint((query.audio[::16] - 0.5) * 1024).astype(int).tolist()
        text = spelt(level for level, _ in itertools.groupby(levels) if level >= 0)
        return Hypothesis(text if query.final else f"{text}?", "en")

    def release(self, state):
        self.live.remove(state)


def make_task(engine, **options):
    return RecognitionTask(engine, EngineContext(Path(), {}, options, 1, Path()))


class Worker:
    """A task on the toy engine and detector."""

    def __init__(self, engine=None, **settings):
        self.engine = engine or ToneEngine(**settings)
        self.task = make_task(self.engine)
        self.task.judge = judge

    def call(self, **settings):
        return Call(self.task, self.engine, **settings)
