"""One profiling run: each scenario warmed up, swept over the concurrencies, and judged."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from rich.progress import Progress

from antiphon.v1.operations_pb2 import TASK_SYNTHESIS, Model
from antiphon_client import AsyncClient, Credentials, SynthesisConfig
from antiphon_client.profiler.abort import abort_check
from antiphon_client.profiler.calls import Caller
from antiphon_client.profiler.checks import judge
from antiphon_client.profiler.report import Audio, Report, Request, Scenario
from antiphon_client.profiler.sampler import keep_sampling, sample
from antiphon_client.profiler.summary import most_live_streams, summarise
from antiphon_client.profiler.workload import (
    TEXTS,
    Mode,
    Settings,
    WorkloadError,
    by_name,
    choose_models,
)

_Call = Callable[[int], Awaitable[Request]]
"""Makes a scenario's call, given its number within the level."""


async def run(
    report: Report,
    credentials: Credentials,
    settings: Settings,
    texts: Mapping[str, str],
    files: Sequence[Path],
    progress: Progress,
) -> Audio | None:
    """Fills in the report, and returns the audio of the first text in the first voice."""
    audio = {}
    if files:
        from antiphon_client.profiler import recordings  # The client alone has no PyAV.

        audio = {name: recordings.load(path) for name, path in by_name(files).items()}
    async with AsyncClient(report.server, credentials) as client:
        listed = await client.list_models(timeout_s=settings.timeout_s)
        report.status = await client.get_status(timeout_s=settings.timeout_s)
        report.models = choose_models(listed, settings, bool(texts), bool(audio))
        speakers = [model for model in report.models if model.task == TASK_SYNTHESIS]
        listeners = [model for model in report.models if model.task != TASK_SYNTHESIS]
        if listeners and not audio:
            audio = {"medium": await _spoken_sample(client, listed, settings)}

        sweep = _Sweep(client, Caller(client, settings), settings, report)
        calls: dict[Scenario, _Call] = {}
        for model in speakers:
            for name, text in (texts or TEXTS).items():
                for mode in settings.modes:
                    scenario = Scenario("synthesis", model.name, name, mode)
                    calls[scenario] = partial(sweep.speak, model, text, mode, not calls)
        for model in listeners:
            for name, recording in audio.items():
                scenario = Scenario("recognition", model.name, name, Mode.STREAM)
                calls[scenario] = partial(sweep.listen, model, recording)

        # However short the run is, its report has this sample.
        status = await client.get_status(timeout_s=settings.timeout_s)
        report.samples.append(sample(status, sweep.caller.now_ms(), []))
        sampling = asyncio.create_task(keep_sampling(client, report.samples, sweep.caller.now_ms))
        try:
            await sweep.measure(calls, progress)
            report.most_live_streams = most_live_streams(report.levels)
            report.checks = judge(report.levels, report.models, settings.expect_sha256)
            if settings.abort_check:
                progress.add_task("cancelling a call", total=1)
                report.checks += await abort_check(client, speakers[0].name, settings.timeout_s)
        finally:
            sampling.cancel()
    report.passed = all(check.passed is not False for check in report.checks)
    return sweep.first_audio


@dataclass
class _Sweep:
    client: AsyncClient
    caller: Caller
    settings: Settings
    report: Report
    first_audio: Audio | None = None

    async def measure(self, calls: Mapping[Scenario, _Call], progress: Progress) -> None:
        settings = self.settings
        rounds = settings.warmups + settings.repeats * len(settings.concurrency)
        bar = progress.add_task("", total=rounds * len(calls))
        for scenario, call in calls.items():
            progress.update(bar, description=f"{scenario}, warming up")
            for number in range(settings.warmups):
                await call(number)
                progress.advance(bar)
            for concurrency in settings.concurrency:
                progress.update(bar, description=f"{scenario}, {concurrency} at once")
                requests: list[Request] = []
                start_ms = self.caller.now_ms()
                for _ in range(settings.repeats):
                    numbers = range(len(requests), len(requests) + concurrency)
                    requests += await asyncio.gather(*map(call, numbers))
                    progress.advance(bar)
                wall_ms = self.caller.now_ms() - start_ms
                self.report.levels.append(summarise(scenario, concurrency, requests, wall_ms))
                if any(request.outcome == "failed" for request in requests):
                    # This raises if the server has gone, which ends the run.
                    await self.client.get_status(timeout_s=settings.timeout_s)

    async def speak(self, model: Model, text: str, mode: Mode, keep: bool, number: int) -> Request:
        named = self.settings.voices
        voices = (list(model.voices) if named == ("all",) else list(named)) or [""]
        voice = voices[number % len(voices)]
        request, audio = await self.caller.synthesize(model, text, voice, mode)
        if keep and voice == voices[0] and request.outcome == "completed":
            self.first_audio = audio
        return request

    async def listen(self, model: Model, audio: Audio, _number: int) -> Request:
        return await self.caller.recognize(model, audio)


async def _spoken_sample(client: AsyncClient, listed: Sequence[Model], settings: Settings) -> Audio:
    speaker = next((m for m in listed if m.task == TASK_SYNTHESIS and m.ready), None)
    if speaker is None:
        raise WorkloadError("this server can't make speech to recognise; give --audio FILE")
    config = SynthesisConfig(model=speaker.name, seed=settings.seed)
    reply = await client.synthesize(TEXTS["medium"], config, timeout_s=settings.timeout_s)
    return Audio(reply.audio, reply.format.sample_rate_hz)
