"""Transcribing many recordings to files, several at once, with a progress bar."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from pathlib import Path

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from antiphon.v1.recognition_pb2 import RecognizeResponse
from antiphon_client import AntiphonError, Client
from antiphon_client.cli.files import open_input
from antiphon_client.cli.folders import Plan, Recording
from antiphon_client.cli.results import Results
from antiphon_client.cli.terminal import CommandError, complain, err
from antiphon_client.cli.transcript import Settings, recognize, warnings
from antiphon_client.cli.upload import Upload

_OF_ONE_FILE = {
    "ENGINE_ERROR",
    "INTERNAL",
    "INVALID_AUDIO",
    "INVALID_CONFIG",
    "LIMIT_EXCEEDED",
    "POISON_REQUEST",
    "TIMED_OUT",
    "WORKER_LOST",
}
"""After any other error, the next file would only get the same."""

_PASSING = {"MODEL_NOT_READY", "OVERLOADED"}
PATIENCE_S = 60
"""Long enough for a worker to restart."""


def transcribe_all(
    client: Client, plan: Plan, results: Results, settings: Settings, jobs: int
) -> None:
    """Raises at the end if any recording failed."""
    run = _Run(client, settings, plan, results)
    pool = ThreadPoolExecutor(jobs)
    try:
        # Closing the client is what stops the calls in flight, after Ctrl-C or an error.
        with run.progress, closing(client):
            futures = {pool.submit(run.transcribe, each): each for each in plan.recordings}
            for future in as_completed(futures):
                try:
                    run.succeeded(futures[future], future.result())
                except (AntiphonError, CommandError, OSError) as error:
                    if isinstance(error, AntiphonError) and not _is_of_one_file(error):
                        raise
                    run.failed(futures[future], getattr(error, "strerror", None) or str(error))
    finally:
        run.stopped.set()
        pool.shutdown(cancel_futures=True)
        run.summarize()
    if plan.failures:
        count = len(plan.failures)
        raise CommandError(f"{count} file{'s' * (count > 1)} could not be transcribed")


def _is_of_one_file(error: AntiphonError) -> bool:
    """Hotwords and speakers are the same for every file, but their errors have a file's reasons."""
    of_hotwords = error.reason == "LIMIT_EXCEEDED" and "hotword" in error.message
    of_speakers = error.message.startswith("--speaker")
    return error.reason in _OF_ONE_FILE and not (of_hotwords or of_speakers)


class _Run:
    def __init__(self, client: Client, settings: Settings, plan: Plan, results: Results) -> None:
        self.stopped = threading.Event()
        self.progress = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=err,
            transient=True,
            disable=not err.is_interactive,
            speed_estimate_period=300,
        )
        self._client, self._settings, self._plan = client, settings, plan
        self._results = results
        self._began = time.monotonic()
        self._ended = self._written = 0
        self._audio_s = 0.0
        self._counted_bytes: dict[Path, int] = {}
        total_bytes = sum(recording.size_bytes for recording in plan.recordings)
        self._bar = self.progress.add_task(self._count(), total=total_bytes)

    def transcribe(self, recording: Recording) -> RecognizeResponse:
        for output in recording.outputs.values():
            output.parent.mkdir(parents=True, exist_ok=True)
        origin = self._results.origin(recording)
        origin.pin()
        give_up_at = time.monotonic() + PATIENCE_S
        while True:
            try:
                reply = self._recognize(recording)
                break
            except AntiphonError as error:
                hopeless = error.reason not in _PASSING or time.monotonic() > give_up_at
                if hopeless or self.stopped.wait((error.retry_after_ms or 1000) / 1000):
                    raise
        for form, output in recording.outputs.items():
            text = form.render(reply, self._settings.config.separate_channels)
            self._results.write(output, text.encode(), reply.text, origin)
        return reply

    def succeeded(self, recording: Recording, reply: RecognizeResponse) -> None:
        self._written += 1
        self._audio_s += reply.profile.audio_seconds
        self._end(recording, "")
        for warning in warnings(reply):
            complain("warning", f"{recording.path}: {warning}")

    def failed(self, recording: Recording, why: str) -> None:
        self._plan.failures[recording.path] = why
        self._end(recording, " failed")

    def summarize(self) -> None:
        plan, took_s = self._plan, time.monotonic() - self._began
        parts = [f"{self._written} transcribed ({self._audio_s:.0f} s of audio in {took_s:.1f} s)"]
        if plan.done:
            parts.append(f"{plan.done} skipped as already done (--overwrite does them again)")
        if adopted := len(self._results.adopted):
            parts.append(f"{adopted} with no receipt had their recordings' words, and were kept")
        if plan.unchecked:
            parts.append(f"{plan.unchecked} with no receipt, known only by name and date")
        if plan.others:
            kinds = ", ".join(sorted(plan.others))
            parts.append(f"{plan.others.total()} not taken for recordings ({kinds})")
        err.print("; ".join(parts), soft_wrap=True)
        for path, why in sorted(plan.failures.items()):
            complain("error", f"{path}: {why}")

    def _recognize(self, recording: Recording) -> RecognizeResponse:
        with open_input(recording.path) as source:
            upload = Upload(source, None, self._settings.message_limit_bytes)
            # What has been read is ahead of what has been heard, so a file's end is held back.
            most = recording.size_bytes * 9 // 10
            config = self._settings.config_for(recording.path)
            return recognize(
                self._client,
                upload,
                config,
                lambda _: self._advance(recording, min(upload.read_bytes, most)),
            )

    def _advance(self, recording: Recording, size_bytes: int) -> None:
        self.progress.advance(self._bar, size_bytes - self._counted_bytes.get(recording.path, 0))
        self._counted_bytes[recording.path] = size_bytes

    def _end(self, recording: Recording, outcome: str) -> None:
        self._ended += 1
        self._advance(recording, recording.size_bytes)
        self.progress.update(self._bar, description=self._count())
        if self.progress.disable:
            left_s = self.progress.tasks[0].time_remaining
            left = f", {left_s:.0f} s left" if left_s else ""
            err.print(f"[{self._count()}{left}] {recording.path}{outcome}", soft_wrap=True)

    def _count(self) -> str:
        return f"{self._ended}/{len(self._plan.recordings)} files"
