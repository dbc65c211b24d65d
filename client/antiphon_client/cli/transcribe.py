"""`antiphon transcribe`: a recording or a pipe to text, JSON or subtitles."""

import signal
import sys
from collections.abc import Callable, Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.live import Live

from antiphon.v1.operations_pb2 import TASK_RECOGNITION, Model
from antiphon.v1.recognition_pb2 import RecognizeResponse
from antiphon_client import (
    AntiphonError,
    AudioFormat,
    Client,
    Credentials,
    FinishReason,
    Priority,
    Profile,
    RecognitionConfig,
    Transcript,
)
from antiphon_client.cli import subtitles
from antiphon_client.cli.escaping import printable, printable_json
from antiphon_client.cli.files import EXTENSIONS, STANDARD_STREAM, Encoding, open_input, whole_file
from antiphon_client.cli.terminal import (
    INT32_MAX,
    CommandError,
    Server,
    complain,
    connect,
    progress,
    show_interim,
)
from antiphon_client.cli.upload import SAMPLE_BYTES, Upload, speaking_pace
from antiphon_client.wire import DEFAULT_ADDRESS

_TOO_LONG = (
    "this file can't be streamed, because its index is at its end, and it is too long to send "
    "whole; rewrite it with `ffmpeg -i IN -c copy -movflags faststart OUT.m4a`"
)


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SRT = "srt"
    VTT = "vtt"


def transcribe(
    file: Annotated[Path, typer.Argument(help="An audio file, or - for standard input.")],
    live: Annotated[
        bool, typer.Option("--live", help="Show interim text. A file is sent at speaking pace.")
    ] = False,
    form: Annotated[
        Format | None,
        typer.Option("--format", help="Default: by --output's extension, or text."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Where to write; - is standard output.")
    ] = STANDARD_STREAM,
    model: Annotated[str, typer.Option(help="A name from `antiphon models`.")] = "",
    language: Annotated[str, typer.Option(help="Detected if not given.")] = "",
    hotword: Annotated[
        list[str] | None, typer.Option(help="A name or term that is likely to occur.")
    ] = None,
    separate_channels: Annotated[
        bool, typer.Option("--separate-channels", help="Transcribe each channel on its own.")
    ] = False,
    track: Annotated[
        int | None,
        typer.Option(min=0, max=INT32_MAX, help="Which audio track, from 0. Default: the file's."),
    ] = None,
    encoding: Annotated[
        Encoding | None, typer.Option(help="For headerless audio.", case_sensitive=False)
    ] = None,
    rate: Annotated[int, typer.Option(min=0, max=INT32_MAX, help="For headerless audio.")] = 0,
    channels: Annotated[int, typer.Option(min=1, max=INT32_MAX, help="For headerless audio.")] = 1,
    server: Server = DEFAULT_ADDRESS,
    *,
    credentials: Credentials,
) -> None:
    """Transcribe a recording of any length, or audio as it arrives on a pipe."""
    form = form or next((f for f in Format if output.suffix.lower() == f".{f}"), Format.TEXT)
    # A container is known by its content, since files are often misnamed.
    if not encoding and EXTENSIONS.get(file.suffix.lower()) in SAMPLE_BYTES:
        encoding = EXTENSIONS[file.suffix.lower()]
    if STANDARD_STREAM not in (file, output) and output.exists() and output.samefile(file):
        raise CommandError(f"--output would replace the recording, {file}; name another file")
    if file == STANDARD_STREAM and sys.stdin.isatty():
        raise CommandError("standard input is a terminal; pipe audio in, or name a file")
    config = RecognitionConfig(
        model=model,
        language=language,
        hotwords=hotword,
        separate_channels=separate_channels,
        audio_track=track,
        interim_results=live,
        priority=Priority.PRIORITY_REALTIME if live else Priority.PRIORITY_BATCH,
    )
    if encoding:
        config.format.CopyFrom(
            AudioFormat(encoding=encoding.number, sample_rate_hz=rate, channels=channels)
        )
    # Channels' finals arrive in no fixed order, so they are sorted first unless somebody watches.
    incremental = form == Format.TEXT and (live or not separate_channels)

    with (
        open_input(file) as source,
        connect(server, credentials) as client,
        whole_file(output) as target,
    ):

        def write_line(final: Transcript) -> None:
            text = printable(final.text.replace("\n", " "))
            text = f"[{final.channel}] {text}" if separate_channels else text
            if output == STANDARD_STREAM:
                print(text, flush=True)  # Through Rich, which keeps it above the progress line.
            else:
                target.write(f"{text}\n".encode())

        listener = _model(client, model)
        config.word_times = form != Format.TEXT and listener.capabilities.word_times
        pace = speaking_pace(file, encoding, config.format) if live and file.is_file() else None
        upload = Upload(source, pace, listener.limits.max_audio_bytes)
        with progress() as line:
            reply = _recognize(client, upload, config, line, write_line if incremental else None)
        if form == Format.JSON:
            target.write(printable_json(reply).encode())
        elif form != Format.TEXT:
            render = subtitles.srt if form == Format.SRT else subtitles.vtt
            target.write(render(reply.transcripts).encode())
        elif not incremental:
            for final in reply.transcripts:
                write_line(final)
    for notice in reply.profile.notices:
        complain("warning", notice)
    if reply.profile.finish_reason != FinishReason.FINISH_REASON_COMPLETE:
        reason = FinishReason.Name(reply.profile.finish_reason).removeprefix("FINISH_REASON_")
        complain("warning", f"an utterance ended with {reason}, so some words may be missing")
    elif not reply.text:
        complain("warning", "no speech was heard")


def _recognize(
    client: Client,
    upload: Upload,
    config: RecognitionConfig,
    line: Live,
    on_final: Callable[[Transcript], None] | None,
) -> RecognizeResponse:
    reply = RecognizeResponse()
    for event in _events(client, upload, config):
        if isinstance(event, Profile):
            reply.profile.CopyFrom(event)
        elif isinstance(event, Transcript) and not event.is_final:
            show_interim(line, event)
        elif isinstance(event, Transcript):
            line.update("" if config.interim_results else f"{event.end_ms / 1000:.0f} s heard")
            if event.text:
                reply.transcripts.append(event)
                if on_final:
                    on_final(event)
    reply.transcripts.sort(key=lambda final: final.start_ms)
    reply.text = " ".join(final.text for final in reply.transcripts)
    return reply


def _events(client: Client, upload: Upload, config: RecognitionConfig) -> Iterator[object]:
    def end_input(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stream.end()

    try:
        with client.stream_recognize(upload.chunks(), config) as stream:
            # Ctrl-C is how a microphone is stopped, and its last words are still wanted.
            if upload.is_pipe and config.interim_results:
                signal.signal(signal.SIGINT, end_input)
            yield from stream
    except AntiphonError as error:
        if error.reason != "UNSTREAMABLE_AUDIO":
            raise
        # Such as an M4A file with its index at the end.
        audio = upload.whole()
        if audio is None:
            raise CommandError(_TOO_LONG) from None
        config.interim_results = False
        try:
            reply = client.recognize(audio, config)
        except AntiphonError as refusal:
            raise (
                CommandError(_TOO_LONG) if refusal.reason == "LIMIT_EXCEEDED" else refusal
            ) from None
        yield from reply.transcripts
        yield reply.profile


def _model(client: Client, name: str) -> Model:
    """An empty description if there is no such model; the call itself then explains that."""
    models = (m for m in client.list_models() if m.task == TASK_RECOGNITION)
    return next((model for model in models if name in ("", model.name)), Model())
