"""The coordinator's end of a worker's socket: one stream that carries every job."""

import asyncio
import itertools
import time
from collections.abc import Collection
from typing import Any, NoReturn

import grpc
import numpy as np

from antiphon.worker.v1.worker_pb2 import (
    Close,
    Command,
    Event,
    ExchangeRequest,
    ExchangeResponse,
    Open,
)
from antiphon_server.concurrency import alongside
from antiphon_server.errors import WorkerError

_COALESCE_S = 0.02
"""Audio waits this long for other calls' audio, so that many small frames share one message."""

_job_numbers = itertools.count(1)


class ReplacementWanted(WorkerError):
    """A cancelled step can't be interrupted. It is nobody's fault."""


class WorkerLostError(Exception):
    """A job's worker is gone, and all of the job's events have been read."""

    def __init__(self, *, suspect: bool) -> None:
        self.suspect = suspect
        """The job was in the worker's last step."""


class Job:
    """One call's stay on one worker."""

    def __init__(self, link: "Link") -> None:
        self.number = next(_job_numbers)
        self.inbox: asyncio.Queue[Event | WorkerLostError | None] = asyncio.Queue()
        self._link = link
        self._closed = False

    def send(self, **event: Any) -> None:
        """Send the `Command` that has this one field."""
        self._link.send(Command(job=self.number, sent_at=time.monotonic(), **event))

    async def next_event(self) -> Event | None:
        """The next event, or None once the job is closed."""
        event = None if self._closed else await self.inbox.get()
        if self._closed:
            return None
        if isinstance(event, WorkerLostError):
            raise event
        return event

    def close(self) -> None:
        """Stop the job's work. Nothing more is read from it, not even what has arrived."""
        self._closed = True
        self.inbox.put_nowait(None)
        if self._link.jobs.pop(self.number, None):
            self.send(close=Close())


class Link:
    def __init__(self, call: grpc.aio.StreamStreamCall[ExchangeRequest, ExchangeResponse]) -> None:
        self.jobs: dict[int, Job] = {}
        self.latest = ExchangeResponse()
        self.heard_at = time.monotonic()
        self.finished_work = False
        """The worker has ended a segment or an utterance."""
        self._call = call
        self._outbox: list[Command] = []
        self._due = asyncio.Event()
        self._garbled: set[int] = set()

    def open(self, opening: Open) -> Job:
        job = Job(self)
        self.jobs[job.number] = job
        job.send(open=opening)
        return job

    def send(self, command: Command) -> None:
        if not command.HasField("listen"):
            self._due.set()
        elif not self._outbox:
            asyncio.get_running_loop().call_later(_COALESCE_S, self._due.set)
        self._outbox.append(command)

    async def run(self) -> None:
        """Move messages until the worker fails, and raise `WorkerError`."""
        try:
            await alongside(self._read(), self._write())
        except (grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError) as error:
            raise WorkerError("closed its socket") from error

    def abandon(self, stepping: Collection[int]) -> None:
        """Tell every job that the worker is gone, and whether it may have been the cause."""
        suspects = self._garbled or stepping
        for job in self.jobs.values():
            job.inbox.put_nowait(WorkerLostError(suspect=job.number in suspects))
        self.jobs.clear()

    async def _write(self) -> NoReturn:
        while True:
            await self._due.wait()
            self._due.clear()
            commands, self._outbox = self._outbox, []
            if commands:
                await self._call.write(ExchangeRequest(commands=commands))

    async def _read(self) -> NoReturn:
        async for response in self._call:
            self.latest, self.heard_at = response, time.monotonic()
            for event in response.events:
                if not _is_audio(event.spoken.audio):
                    self._garbled.add(event.job)
                    raise WorkerError("sent samples that are not audio")
                if event.spoken.finish_reason or event.heard.utterance_steps:
                    self.finished_work = True
                if job := self.jobs.get(event.job):
                    job.inbox.put_nowait(event)
            if response.wants_replacement:
                raise ReplacementWanted("was cancelled in a step that can't be interrupted")
        raise WorkerError("closed its socket")


def _is_audio(data: bytes) -> bool:
    return not data or (len(data) % 4 == 0 and bool(np.isfinite(np.frombuffer(data, "<f4")).all()))
