import numpy as np

from antiphon_workers.runtime.engine import EngineContext
from antiphon_workers.runtime.synthesis import Reference, Sampling, SegmentRequest
from antiphon_workers.runtime.trace import Trace
from tests.heavy.sovits import inputs


def context(folder, version="v2", **options):
    defaults = {"gpt": inputs.GPT, "sovits": inputs.sovits_path(version)}
    options = defaults | {"voices": [], "languages": []} | options
    return EngineContext(folder, {}, options, threads=1, cache_folder=folder)


def request(text, speaker=inputs.LOW, *, seed=0, speed=1.0, language="ja", **sampling):
    audio = speaker.pcm.astype(np.float32) / 32768
    return SegmentRequest(
        text=text,
        language=language,
        seed=seed,
        speed=speed,
        reference=Reference(audio, speaker.text, "ja", digest=str(speaker)),
        sampling=Sampling(**{"max_steps": 60} | sampling),
    )


class Take:
    """One segment, and everything that it makes."""

    def __init__(self, engine, request):
        self.request, self.trace = request, Trace()
        self.state = engine.start(request, self.trace)
        self.chunks, self.row, self.last = [], None, None

    @property
    def tokens(self):
        return self.row.tokens.tolist()

    @property
    def audio(self):
        return np.concatenate(self.chunks)


def step(engine, takes):
    for take, speech in zip(takes, engine.step([take.state for take in takes]), strict=True):
        take.row = take.state.row or take.row
        if speech.audio is not None:
            take.chunks.append(speech.audio)
        if speech.finish:
            take.last = speech
            engine.release(take.state)


def speak(engine, request):
    take = Take(engine, request)
    while not take.last:
        step(engine, [take])
    return take
