"""`antiphon compare`: whether two synthesis models say the same, and how fast each says it."""

from pathlib import Path
from typing import Annotated

import typer

from antiphon.v1.operations_pb2 import TASK_SYNTHESIS, Model
from antiphon_client import (
    AudioEncoding,
    Client,
    Credentials,
    SynthesisConfig,
)
from antiphon_client.cli.terminal import INT32_MAX, CommandError, err, out, own_server
from antiphon_client.profiler.tables import mebibytes, table

_TEXTS = (
    "Thank you for calling, and please tell me what I can do for you today.",
    "The quick brown fox jumps over the lazy dog.",
)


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
    from antiphon_client.cli.takes import agreement, speed, take  # NumPy is slow to import.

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
            [take(client, model, shared, max_steps, each) for model in models]
            for each in text or _TEXTS
        ]
        workers = {worker.model: worker for worker in client.get_status().workers}

    agreements = table(["text", "agreement"], ["largest difference"])
    for number, (a, b) in enumerate(pairs, start=1):
        agreements.add_row(str(number), *agreement(a, b, rate_hz))
    speeds = table(["model", "precision"], ["first audio", "real-time factor", "resident"])
    for name, takes in zip(names, zip(*pairs, strict=True), strict=True):
        worker = workers[name]
        speeds.add_row(name, worker.plan.precision, *speed(takes), mebibytes(worker.rss_bytes))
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
