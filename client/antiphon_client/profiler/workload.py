"""What a profiling run asks for: its settings, its texts, and the models that they go to."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from antiphon.v1.operations_pb2 import TASK_RECOGNITION, TASK_SYNTHESIS, Model

TEXTS = {
    "short": "Thanks for calling, how can I help?",
    "medium": (
        "Your order left our warehouse this morning, and the driver expects to reach you "
        "between two and four tomorrow afternoon."
    ),
    "long": (
        "I have found three trains that would get you there in time. The first leaves at a "
        "quarter past seven, but you would have to change twice. The second is direct, and costs "
        "a little more. The last one leaves at nine, so any delay would make you late for your "
        "meeting. Shall I book a seat on the direct train, or look at the evening before?"
    ),
}


class WorkloadError(Exception):
    """The run that was asked for can't be made. The message says what to change."""


class Mode(StrEnum):
    STREAM = "stream"
    UNARY = "unary"


@dataclass(frozen=True)
class Settings:
    models: tuple[str, ...]
    modes: tuple[Mode, ...]
    voices: tuple[str, ...]
    concurrency: tuple[int, ...]
    repeats: int
    warmups: int
    seed: int
    buffer_ms: float
    timeout_s: float
    expect_sha256: str
    abort_check: bool


def by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """Files under the labels that the report gives them: their names, unless two share one."""
    names = {path.name: path for path in paths}
    return names if len(names) == len(paths) else {str(path): path for path in paths}


def choose_models(
    listed: Sequence[Model], settings: Settings, has_texts: bool, has_audio: bool
) -> list[Model]:
    """Those named; or else the default for each task that has input; or for every task."""
    wants = {TASK_SYNTHESIS: has_texts, TASK_RECOGNITION: has_audio}
    if settings.models:
        known = {model.name: model for model in listed}
        for name in settings.models:
            if name not in known:
                raise WorkloadError(f"the server has no model {name}; it has {', '.join(known)}")
        chosen = [known[name] for name in dict.fromkeys(settings.models)]
    else:
        defaults = {model.task: model for model in reversed(listed)}
        tasks = [task for task in wants if wants[task]] or list(wants)
        if TASK_SYNTHESIS not in tasks and (settings.expect_sha256 or settings.abort_check):
            tasks.insert(0, TASK_SYNTHESIS)
        chosen = [defaults[task] for task in tasks if task in defaults]
    covered = {model.task for model in chosen}
    if TASK_SYNTHESIS not in covered and (
        has_texts or settings.voices or settings.expect_sha256 or settings.abort_check
    ):
        raise WorkloadError(
            "texts, --voice, --expect-sha256 and --abort-check need a synthesis model, "
            "and this run has none; name one with --model"
        )
    if TASK_RECOGNITION not in covered and has_audio:
        raise WorkloadError(
            "--audio needs a recognition model, and this run has none; name one with --model"
        )
    for model in chosen:
        if not model.ready:
            raise WorkloadError(f"model {model.name} is not ready; `antiphon status` says why")
    return chosen
