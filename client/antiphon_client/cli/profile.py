"""`antiphon profile`: its options, and the files that it writes."""

import asyncio
import wave
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated, BinaryIO

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from antiphon_client import Credentials
from antiphon_client.cli.escaping import printable_json
from antiphon_client.cli.files import STANDARD_STREAM, read_text, whole_file
from antiphon_client.cli.terminal import (
    UINT32_MAX,
    CommandError,
    Server,
    err,
    out,
    own_server,
    reaching,
)
from antiphon_client.profiler import page, printout
from antiphon_client.profiler.report import Audio, Report
from antiphon_client.profiler.run import run
from antiphon_client.profiler.workload import TEXTS, Mode, Settings, WorkloadError, by_name
from antiphon_client.wire import DEFAULT_ADDRESS


class Length(StrEnum):
    SHORT = "short"
    MEDIUM = "medium"
    LONG = "long"


def profile(
    server: Server = DEFAULT_ADDRESS,
    config: Annotated[
        Path | None, typer.Option(help="Start a server from this file, and profile that.")
    ] = None,
    start: Annotated[
        bool, typer.Option("--start", help="Start a server with the default models.")
    ] = False,
    model: Annotated[
        list[str] | None, typer.Option(help="Default: the server's default for each task.")
    ] = None,
    length: Annotated[
        list[Length] | None, typer.Option(help="A built-in text. Default: all three.")
    ] = None,
    text: Annotated[list[str] | None, typer.Option(help="A text of your own.")] = None,
    text_file: Annotated[list[Path] | None, typer.Option(help="A file of text.")] = None,
    audio: Annotated[
        list[Path] | None, typer.Option(help="A recording. Default: the medium text, spoken.")
    ] = None,
    mode: Annotated[list[Mode] | None, typer.Option(help="For synthesis. Default: both.")] = None,
    voice: Annotated[
        list[str] | None, typer.Option(help="Requests take these in turn; `all` is every voice.")
    ] = None,
    concurrency: Annotated[
        str, typer.Option(metavar="N,N,...", help="How many calls start together.")
    ] = "1,4",
    repeats: Annotated[int, typer.Option(min=1, help="Rounds at each concurrency.")] = 3,
    warmups: Annotated[int, typer.Option(min=0, help="Unmeasured calls for each input.")] = 1,
    seed: Annotated[int, typer.Option(min=0, max=UINT32_MAX, help="Of every request.")] = 0,
    buffer_ms: Annotated[
        float, typer.Option(min=0, help="How long a listener waits before playing.")
    ] = 100.0,
    timeout_s: Annotated[float, typer.Option(min=0.001, help="Each call's deadline.")] = 600.0,
    expect_sha256: Annotated[
        str, typer.Option(help="The PCM digest of the first text in the first voice.")
    ] = "",
    abort_check: Annotated[
        bool, typer.Option("--abort-check", help="Cancel a call and check what it leaves.")
    ] = False,
    json: Annotated[Path | None, typer.Option(help="Write every figure here.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write a page of plots here.")] = None,
    save_wav: Annotated[
        Path | None, typer.Option(help="Write the first text in the first voice here.")
    ] = None,
    *,
    credentials: Credentials,
) -> None:
    """Put a server under load, check its answers, and report where the time went.

    Options that name a model, an input, a mode or a voice may be repeated.
    """
    report = Report()
    with ExitStack() as files:
        # Opened first, so that a path that can't be written is found before the run.
        json_file = files.enter_context(whole_file(json)) if json else None
        html_file = files.enter_context(whole_file(html)) if html else None
        failure: BaseException | None = None
        try:
            texts = {name.value: TEXTS[name] for name in length or []}
            texts |= {f"text {number}": own for number, own in enumerate(text or [], 1)}
            texts |= {n: "".join(read_text(p)) for n, p in by_name(text_file or []).items()}
            settings = Settings(
                models=tuple(model or ()),
                modes=tuple(dict.fromkeys(mode or Mode)),
                voices=tuple(voice or ()),
                concurrency=_levels(concurrency),
                repeats=repeats,
                warmups=warmups,
                seed=seed,
                buffer_ms=buffer_ms,
                timeout_s=timeout_s,
                expect_sha256=expect_sha256.lower(),
                abort_check=abort_check,
            )
            report.settings = settings
            with ExitStack() as stack:
                wav_file = stack.enter_context(whole_file(save_wav)) if save_wav else None
                if config or start:
                    local = stack.enter_context(own_server(config, credentials))
                    local.wait_ready()
                    server = local.address
                report.server = server
                with reaching(server), _progress() as bar:
                    first = asyncio.run(run(report, credentials, settings, texts, audio or [], bar))
                if wav_file:
                    _write_wav(wav_file, first)
        except WorkloadError as error:
            failure = CommandError(error)
        except BaseException as error:
            failure = error
        if failure:
            report.passed = False
            interrupted = isinstance(failure, KeyboardInterrupt)
            report.error = "interrupted" if interrupted else str(failure) or repr(failure)
        if json_file:
            json_file.write(printable_json(report).encode())
        if html_file:
            html_file.write(page.render(report).encode())
    if report.levels:
        printout.show(report, err if STANDARD_STREAM in (json, html, save_wav) else out)
    if failure:
        raise failure
    if not report.passed:
        failed = ", ".join(check.name for check in report.checks if check.passed is False)
        raise CommandError(f"these checks failed: {failed}")


def _levels(spelling: str) -> tuple[int, ...]:
    parts = [part.strip() for part in spelling.split(",")]
    if not all(part.isdecimal() and int(part) > 0 for part in parts):
        raise CommandError("--concurrency takes positive whole numbers, such as 1,5,10,20")
    return tuple(sorted({int(part) for part in parts}))


def _progress() -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=err,
        transient=True,
        disable=not err.is_interactive,
        # Drawing takes time from the event loop that times the calls.
        refresh_per_second=2,
    )


def _write_wav(file: BinaryIO, audio: Audio | None) -> None:
    if audio is None:
        raise CommandError("--save-wav has nothing to save: no synthesis call completed")
    with wave.open(file, "wb") as wav:
        wav.setparams((1, 2, audio.sample_rate_hz, len(audio.pcm) // 2, "NONE", ""))
        wav.writeframes(audio.pcm)
