"""What `antiphon compare` measures: a model's greedy audio, its agreement and its speed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from antiphon.v1.operations_pb2 import Model
from antiphon_client import Client, Profile, SynthesisAudio, SynthesisConfig
from antiphon_client.cli.terminal import CommandError, err

_TOLERANCE = 1e-4
"""Three steps of 16-bit audio: above float32's rounding, and far below a changed token."""


@dataclass(frozen=True)
class Take:
    samples: NDArray[np.float32]
    profile: Profile


def take(client: Client, model: Model, shared: SynthesisConfig, max_steps: int, text: str) -> Take:
    config = SynthesisConfig(model=model.name)
    config.MergeFrom(shared)
    if model.capabilities.sampling:
        config.sampling.temperature = 0
    if model.capabilities.max_steps:
        config.sampling.max_steps = max_steps
    err.print(f"{model.name} is speaking", style="dim")
    with client.stream_synthesize(text, config) as stream:
        events = list(stream)
    audio = b"".join(event.data for event in events if isinstance(event, SynthesisAudio))
    if not audio:
        raise CommandError(f"{model.name} made no audio for one of the texts; give it words to say")
    (profile,) = (event for event in events if isinstance(event, Profile))
    return Take(np.frombuffer(audio, "<f4"), profile)


def agreement(a: Take, b: Take, rate_hz: int) -> tuple[str, str]:
    shorter, longer = sorted((len(a.samples), len(b.samples)))
    differences = np.abs(a.samples[:shorter] - b.samples[:shorter])
    apart = np.flatnonzero(differences > _TOLERANCE)
    agreed = apart[0] if len(apart) else shorter
    if agreed == longer:
        verdict = f"the same for all {longer / rate_hz:.2f} s"
    else:
        verdict = f"differ after {agreed / rate_hz:.2f} s of {longer / rate_hz:.2f} s"
    return verdict, f"{differences.max():.1e}"


def speed(takes: tuple[Take, ...]) -> tuple[str, str]:
    profiles = [each.profile for each in takes]
    first_audio_ms = np.median([profile.first_output_ms for profile in profiles])
    seconds = sum(profile.total_ms for profile in profiles) / 1000
    audio_seconds = sum(profile.audio_seconds for profile in profiles)
    return f"{first_audio_ms:.0f} ms", f"{seconds / audio_seconds:.2f}"
