"""Drives either Qwen3-ASR engine in this process."""

import hashlib
import tomllib
from importlib import resources

import numpy as np

from antiphon_workers.models.clip import spoken_clip
from antiphon_workers.runtime.engine import EngineContext
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ, Query, UtteranceRequest
from antiphon_workers.runtime.trace import Trace


def context(checkpoint, cache, package="qwen3_asr", threads=1, **options):
    manifest = resources.files(f"antiphon_workers.engines.{package}") / "engine.toml"
    defaults = tomllib.loads(manifest.read_text())["options"]
    digests = {}
    for path in checkpoint.iterdir():
        with path.open("rb") as file:
            digests[path.name] = hashlib.file_digest(file, "sha256").hexdigest()
    return EngineContext(checkpoint, digests, defaults | options, threads, cache)


def speech(seconds):
    """It never repeats exactly, and after its first seconds it only gets quieter."""
    samples = round(seconds * SAMPLE_RATE_HZ)
    fading = np.exp(-np.arange(samples, dtype=np.float32) / (30 * SAMPLE_RATE_HZ))
    return np.resize(spoken_clip()[SAMPLE_RATE_HZ // 8 :], samples) * fading


class Listener:
    """One utterance."""

    def __init__(self, engine, **request):
        self.engine, self.trace = engine, Trace()
        self.state = engine.start(UtteranceRequest(**request), self.trace)

    def ask(self, audio, **query):
        self.engine.ask(self.state, Query(audio=audio, **query))
        return self

    def hear(self, audio, **query):
        self.ask(audio, **query)
        while (hypothesis := self.engine.step([self.state])[0]) is None:
            pass
        return hypothesis

    def tokens(self, audio, **query):
        self.hear(audio, **query)
        return self.state.transcription.completion.tokens


def hear_together(engine, listeners):
    answers = {}
    while waiting := [listener for listener in listeners if not answers.get(listener)]:
        answers |= zip(waiting, engine.step([each.state for each in waiting]), strict=True)
    return [answers[listener] for listener in listeners]
