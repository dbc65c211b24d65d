"""Drives the qwen3-tts engine in this process."""

from dataclasses import dataclass

import numpy as np

from antiphon_workers.models.clip import spoken_clip
from antiphon_workers.runtime.synthesis import Finish, Reference, Sampling, SegmentRequest
from antiphon_workers.runtime.trace import Trace

FRAME_SAMPLES = 1920


@dataclass(frozen=True)
class Spoken:
    codes: np.ndarray
    audio: np.ndarray
    finish: Finish
    detail: str
    counts: dict


def request(text="Thank you for calling.", *, voice="ryan", sampling=None, frames=12, **fields):
    sampling = Sampling(max_steps=frames, **(sampling or {}))
    return SegmentRequest(text=text, voice=voice, sampling=sampling, **fields)


def recording(seconds, text="", pace=1.0):
    """Speech that fades, so that no stretch of it repeats."""
    clip, times = spoken_clip(), np.arange(round(seconds * 24_000))
    audio = np.interp(times * pace * 2 / 3 + 4000, range(len(clip)), clip, period=len(clip))
    audio = (audio * np.exp(-times / 400_000)).astype(np.float32)
    return Reference(audio, text, language="", digest=f"{seconds} at {pace}")


def speak_together(engine, requests, choose=lambda step, waiting: waiting):
    """`choose` is given the step and the unfinished requests' indices, and picks that batch."""
    segments = [engine.start(each, Trace()) for each in requests]
    chunks = [[np.zeros(0, np.float32)] for _ in requests]
    results = {}
    step = 0
    while waiting := [index for index in range(len(requests)) if index not in results]:
        batch = choose(step, waiting)
        step += 1
        for index, speech in zip(batch, engine.step([segments[i] for i in batch]), strict=True):
            if speech.audio is not None:
                chunks[index].append(speech.audio)
            if speech.finish:
                codes, audio = np.array(segments[index].frames), np.concatenate(chunks[index])
                counts = dict(segments[index].trace.take().counts)
                results[index] = Spoken(codes, audio, speech.finish, speech.detail, counts)
                engine.release(segments[index])
    return [results[index] for index in range(len(requests))]


def speak(engine, one_request):
    return speak_together(engine, [one_request])[0]
