"""Drives the engine in process, as the worker's loop does."""

from dataclasses import dataclass

import numpy as np

from antiphon_workers.runtime.synthesis import Finish, SegmentRequest
from antiphon_workers.runtime.trace import Trace

MEDIUM = "en_US-ljspeech-medium"
HIGH = "en_GB-cori-high"
RATE_HZ = 22050
SENTENCE = "The birch canoe slid on the smooth planks, and then it sank."


@dataclass
class Spoken:
    chunks: list
    normalized_text: str
    trace: object
    words: list
    phonemes: str
    finish: Finish

    @property
    def audio(self):
        return np.concatenate(self.chunks)


def speak(engine, text, **settings):
    trace = Trace()
    state = engine.start(SegmentRequest(text=text, **settings), trace)
    chunks, words = [], []
    while True:
        (speech,) = engine.step([state])
        assert not (speech.words and chunks)
        words += speech.words
        if speech.audio is not None:
            chunks.append(speech.audio)
        if speech.finish:
            assert speech.finish is Finish.COMPLETE or (
                not chunks and speech.finish is Finish.UNREADABLE
            )
            engine.release(state)
            return Spoken(
                chunks, speech.normalized_text, trace.take(), words, speech.phonemes, speech.finish
            )
