"""Judges whether a run's answers were right, however fast they came."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from antiphon.v1.operations_pb2 import Model
from antiphon_client import FinishReason
from antiphon_client.profiler.report import Check, Level, Request, Scenario

# Speech is near -20 dBFS, and dither near -96.
_SILENT_DBFS = -60.0
# Stages are a partition, so only rounding separates their sum from the total.
_ROUNDING_MS = 0.5

_Calls = Sequence[tuple[Scenario, Request]]


def judge(levels: Sequence[Level], models: Sequence[Model], expect_sha256: str) -> list[Check]:
    calls = [(level.scenario, request) for level in levels for request in level.requests]
    done = [(scenario, request) for scenario, request in calls if request.outcome == "completed"]
    spoken = [call for call in done if call[0].task == "synthesis"]
    heard = [call for call in done if call[0].task == "recognition"]
    checks = [_completed(calls), _every("stages_add_up", done, _stage_fault, "sum to the total")]
    if spoken:
        checks += [
            _every("not_silent", spoken, _silence_fault, "have sound"),
            _every("digest_matches", spoken, _digest_fault, "have the digest that the server gave"),
            _repeatable(spoken, {model.name for model in models if model.deterministic}),
        ]
    if expect_sha256:
        checks.append(_expected(calls, expect_sha256))
    if heard:
        checks.append(_every("words_heard", heard, _words_fault, "have words"))
    return checks


def _every(name: str, calls: _Calls, fault: Callable[[Request], str], claim: str) -> Check:
    faults = [f"{scenario}: {why}" for scenario, request in calls if (why := fault(request))]
    if faults:
        return Check(name, False, f"{len(faults)} of {len(calls)} calls, first {faults[0]}")
    return Check(name, True if calls else None, f"all {len(calls)} calls {claim}")


def _completed(calls: _Calls) -> Check:
    """A refusal is the right answer to load, but a scenario with only those measured nothing."""
    served = {scenario for scenario, request in calls if request.outcome != "refused"}
    for scenario, _ in calls:
        if scenario not in served:
            return Check("completed", False, f"{scenario}: every call was refused")
    admitted = [call for call in calls if call[1].outcome != "refused"]
    return _every("completed", admitted, _outcome_fault, "that were admitted completed")


def _outcome_fault(request: Request) -> str:
    if request.profile is None or request.error:
        return request.error or "no profile came"
    reason = request.profile.finish_reason
    return "" if reason == FinishReason.FINISH_REASON_COMPLETE else FinishReason.Name(reason)


def _stage_fault(request: Request) -> str:
    if request.profile is None:
        return "no profile came"
    error_ms = sum(stage.total_ms for stage in request.profile.stages) - request.profile.total_ms
    return f"the stages miss the total by {error_ms:.1f} ms" if abs(error_ms) > _ROUNDING_MS else ""


def _silence_fault(request: Request) -> str:
    audible = request.level_dbfs is not None and request.level_dbfs > _SILENT_DBFS
    return "" if audible else f"the audio is below {_SILENT_DBFS:.0f} dBFS"


def _digest_fault(request: Request) -> str:
    theirs = request.profile.pcm_sha256 if request.profile else ""
    return "" if theirs == request.pcm_sha256 else f"got {request.pcm_sha256}, server gave {theirs}"


def _words_fault(request: Request) -> str:
    return "" if request.characters else "the transcript is empty"


def _repeatable(spoken: _Calls, deterministic: set[str]) -> Check:
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for scenario, request in spoken:
        if scenario.model in deterministic:
            groups[scenario.model, scenario.input, request.voice].append(request.pcm_sha256)
    for key, digests in groups.items():
        if len(set(digests)) > 1:
            detail = f"{len(set(digests))} digests in {len(digests)} calls"
            return Check("repeatable", False, f"{', '.join(filter(None, key))}: {detail}")
    if not groups:
        return Check("repeatable", None, "the model doesn't declare itself deterministic")
    if all(len(digests) == 1 for digests in groups.values()):
        return Check("repeatable", None, "no text was spoken twice in one voice")
    return Check("repeatable", True, "each text and voice gave one digest")


def _expected(calls: _Calls, expected: str) -> Check:
    first, opening = next(call for call in calls if call[0].task == "synthesis")
    digests = {
        request.pcm_sha256
        for scenario, request in calls
        if (scenario.model, scenario.input, request.voice)
        == (first.model, first.input, opening.voice)
        and request.outcome == "completed"
    }
    got = ", ".join(sorted(digests)) or "nothing"
    return Check("expected_digest", digests == {expected}, f"{first.input} gave {got}")
