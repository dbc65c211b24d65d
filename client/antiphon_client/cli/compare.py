"""`antiphon compare`: whether two synthesis models say the same, and how fast each says it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.typing import NDArray

from antiphon.v1.operations_pb2 import TASK_SYNTHESIS, Model
from antiphon_client import (
    AudioEncoding,
    Client,
    Credentials,
    Profile,
    SynthesisAudio,
    SynthesisConfig,
)
from antiphon_client.cli.terminal import INT32_MAX, CommandError, err, out, own_server
from antiphon_client.profiler.tables import mebibytes, table

_TEXTS = (
    "Thank you for calling, and please tell me what I can do for you today.",
    "The quick brown fox jumps over the lazy dog.",
)
_TOLERANCE = 1e-4
"""Three steps of 16-bit audio: above float32's rounding, and far below a changed token."""


@dataclass(frozen=True)
class Take:
    samples: NDArray[np.float32]
    profile: Profile


def compare(
    model_a: Annotated[str, typer.Argument(help="A model in the configuration.")],
    model_b: Annotated[str, typer.Argument(help="The model to compare it with.")],
    config: Annotated[Path, typer.Option(help="The configuration that lists both.")],
    text: Annotated[list[str] | None, typer.Option(help="What to say; may be repeated.")] = None,
    voice: Annotated[str, typer.Option(help="A voice that both have.")] = "",
    language: Annotated[str, typer.Option(help="The language of the texts.")] = "",
    instruction: Annotated[str, typer.Option(help="How to say them.")] = "",
    max_steps: Annotated[
        int, typer.Option(min=1, max=INT32_MAX, help="Cut each sentence after this many steps.")
    ] = 60,
    *,
    credentials: Credentials,
) -> None:
    """Start a server, have two models say the same under greedy decoding, and compare them."""
    names = model_a, model_b
    with own_server(config, credentials) as server, Client(server.address, credentials) as client:
        _find(client, names)  # A misspelt name should not have to wait for the models to load.
        server.wait_ready()
        models = _find(client, names)
        rate_hz = models[0].sample_rate_hz
        shared = SynthesisConfig(voice=voice, language=language, instruction=instruction, seed=0)
        shared.format.encoding = AudioEncoding.AUDIO_ENCODING_PCM_F32LE
        shared.format.sample_rate_hz = rate_hz
        pairs = [
            [_take(client, model, shared, max_steps, each) for model in models]
            for each in text or _TEXTS
        ]
        workers = {worker.model: worker for worker in client.get_status().workers}

    agreements = table(["text", "agreement"], ["largest difference"])
    for number, (a, b) in enumerate(pairs, start=1):
        agreements.add_row(str(number), *_agreement(a, b, rate_hz))
    speeds = table(["model", "precision"], ["first audio", "real-time factor", "resident"])
    for name, takes in zip(names, zip(*pairs, strict=True), strict=True):
        worker = workers[name]
        speeds.add_row(name, worker.plan.precision, *_speed(takes), mebibytes(worker.rss_bytes))
    out.print(agreements, "", speeds)
    if len({workers[name].plan.precision for name in names}) > 1:
        err.print(
            "\nThe precisions differ, so expect the models to part early: once rounding changes "
            "one token, everything after it changes. Compare equal precisions for agreement.",
            style="dim",
        )


def _find(client: Client, names: tuple[str, str]) -> list[Model]:
    known = {model.name: model for model in client.list_models() if model.task == TASK_SYNTHESIS}
    for name in names:
        if name not in known:
            listed = ", ".join(known) or "none"
            raise CommandError(f"the configuration has no synthesis model {name}; it has {listed}")
    return [known[name] for name in names]


def _take(client: Client, model: Model, shared: SynthesisConfig, max_steps: int, text: str) -> Take:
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


def _agreement(a: Take, b: Take, rate_hz: int) -> tuple[str, str]:
    shorter, longer = sorted((len(a.samples), len(b.samples)))
    differences = np.abs(a.samples[:shorter] - b.samples[:shorter])
    apart = np.flatnonzero(differences > _TOLERANCE)
    agreed = apart[0] if len(apart) else shorter
    if agreed == longer:
        verdict = f"the same for all {longer / rate_hz:.2f} s"
    else:
        verdict = f"differ after {agreed / rate_hz:.2f} s of {longer / rate_hz:.2f} s"
    return verdict, f"{differences.max():.1e}"


def _speed(takes: tuple[Take, ...]) -> tuple[str, str]:
    profiles = [take.profile for take in takes]
    first_audio_ms = np.median([profile.first_output_ms for profile in profiles])
    seconds = sum(profile.total_ms for profile in profiles) / 1000
    audio_seconds = sum(profile.audio_seconds for profile in profiles)
    return f"{first_audio_ms:.0f} ms", f"{seconds / audio_seconds:.2f}"
