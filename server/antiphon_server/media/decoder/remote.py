"""The coordinator's end: it starts the fork server on first use, and talks to one decoder."""

import asyncio
import atexit
import json
import logging
import math
import os
import signal
import socket
import subprocess
import sys
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.decoder import limits
from antiphon_server.media.decoder.wire import (
    MESSAGE_BYTES,
    PIECE_BYTES,
    FromDecoder,
    ToDecoder,
    message,
)
from antiphon_server.media.pipeline import Order, Output, Skip
from antiphon_server.media.readers.source import CutOffError
from antiphon_server.media.stored import WholeFile
from antiphon_server.supervision import linux

log = logging.getLogger(__name__)

_CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
_PERIODS = 4
"""A wait is counted in periods, so that a pause of the coordinator's own is not held against it."""


class ForkServer:
    """The process that forks decoders. One that has died is replaced when it is next needed."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._orders: socket.socket | None = None

    def fork(self) -> socket.socket:
        """A socket to a new decoder."""
        if not self.process or self.process.poll() is not None:
            self._start()
        assert self.process and self._orders
        self.process.send_signal(signal.SIGCONT)  # in case it was stopped
        ours, theirs = _socket_pair()
        with theirs:
            try:
                socket.send_fds(self._orders, [b"+"], [theirs.fileno()])
            except OSError:
                ours.close()
                raise
        return ours

    def stop(self) -> None:
        if self.process and self._orders:
            self._orders.close()
            self.process.kill()
            self.process.wait()
        self.process = None

    def _start(self) -> None:
        if self.process:
            log.warning("the decoders' fork server ended with %d", self.process.returncode)
        self.stop()
        self._orders, theirs = _socket_pair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "antiphon_server.media.decoder"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # threads don't survive a fork
                start_new_session=True,  # so that Ctrl-C reaches the coordinator alone
            )


def _socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    ours.setblocking(False)
    return ours, theirs


FORK_SERVER = ForkServer()
atexit.register(FORK_SERVER.stop)


class Decoder:
    """One input's decoder. Closing it kills the process, whatever that is doing."""

    def __init__(self) -> None:
        self._line: socket.socket | None = None
        self._file: WholeFile = b""
        self._pid = 0

    async def start(self, order: Order, declared_mp3: bool, file: WholeFile | None) -> None:
        """With no file, it reads a stream."""
        try:
            try:
                kind, body = await self._fork()
            except (CallError, ConnectionError):  # the fork server had died unseen, or hangs
                kind, body = await self._fork()
        except (CallError, OSError) as error:
            log.warning("no decoder could be started: %s", error)
            raise _overloaded("no decoder could be started") from None
        if kind == FromDecoder.DIED:
            raise _death(json.loads(body))
        self._pid = int(body)
        self._file = b"" if file is None else file
        size_bytes = None if file is None else len(file)
        self._send(ToDecoder.ORDER, [asdict(order), declared_mp3, size_bytes])

    def close(self) -> None:
        if self._line:
            self._line.close()
        self._line, self._file = None, b""

    async def _fork(self) -> tuple[int, bytes]:
        """The new decoder's first message."""
        self.close()
        server = FORK_SERVER.process
        try:
            self._line = FORK_SERVER.fork()
            server = FORK_SERVER.process
            return await self._receive(limits.START_S)
        except (CallError, ConnectionError):
            if FORK_SERVER.process is server:  # unless another call has replaced it
                FORK_SERVER.stop()
            raise

    def _send(self, kind: ToDecoder, body: Any) -> None:
        assert self._line
        with suppress(ConnectionError):  # the next message says why
            self._line.send(message(kind, body))

    async def outputs(
        self, event: ToDecoder | None = None, data: bytes = b""
    ) -> AsyncGenerator[Output, None]:
        """What it gives after an event, until it wants more of a stream or has finished."""
        if event:
            self._send(event, data)
        while True:
            kind, body = await self._receive(limits.SILENCE_S)
            if kind == FromDecoder.AUDIO:
                channels = int.from_bytes(body[:4], "little")
                yield np.frombuffer(body, np.float32, offset=4).reshape(-1, channels)
                continue
            match kind, json.loads(body):
                case FromDecoder.MORE | FromDecoder.DONE, _:
                    return
                case FromDecoder.PIECE, int(number):
                    start = number * PIECE_BYTES
                    self._send(ToDecoder.BYTES, self._file[start : start + PIECE_BYTES])
                case FromDecoder.NOTICE, str(notice):
                    yield notice
                case FromDecoder.SKIP, [position_ms, length_ms]:
                    yield Skip(position_ms, length_ms)
                case FromDecoder.CUT_OFF, str(detail):
                    raise CutOffError(detail)
                case FromDecoder.FAILED, [reason, text]:
                    raise CallError(Reason[reason], text)
                case _, exit_code:
                    raise _death(exit_code)

    async def _receive(self, patience_s: float) -> tuple[int, bytes]:
        assert self._line
        period_s, silent_s, queued_s = patience_s / _PERIODS, 0.0, math.inf
        while silent_s < patience_s:
            await _until_readable(self._line, period_s)
            try:
                data = self._line.recv(MESSAGE_BYTES)
            except BlockingIOError:
                # On a busy host, most of a silence may be a wait for a core.
                earlier_s, queued_s = queued_s, linux.waited_for_a_core_s(self._pid)
                silent_s = max(0, silent_s + period_s - max(0, queued_s - earlier_s))
                continue
            except ConnectionError:
                data = b""
            if not data:
                raise _lost("was killed")
            return data[0], data[1:]
        raise _lost(f"was silent for {patience_s:g} s")


async def _until_readable(line: socket.socket, timeout_s: float) -> None:
    """Unlike `sock_recv`, it can time out without the risk of losing a message."""
    loop, ready, descriptor = asyncio.get_running_loop(), asyncio.Event(), line.fileno()
    loop.add_reader(descriptor, ready.set)
    timer = loop.call_later(timeout_s, ready.set)
    try:
        await ready.wait()
    finally:
        timer.cancel()
        loop.remove_reader(descriptor)


def _death(exit_code: int | None) -> CallError:
    if exit_code is None:
        return _overloaded("the server's decoders have no memory left for this audio")
    if -exit_code in _CRASHES:
        name = signal.Signals(-exit_code).name
        log.warning("a decoder crashed with %s", name)
        return CallError(
            Reason.INVALID_AUDIO, f"the audio crashed its decoder ({name}); send an undamaged file"
        )
    if exit_code < 0:
        return _lost(f"was killed by signal {-exit_code}")
    return CallError(Reason.INTERNAL, "the audio's decoder failed; the server's log says why")


def _lost(how: str) -> CallError:
    log.warning("a decoder %s", how)
    return CallError(Reason.WORKER_LOST, f"the audio's decoder {how}; send the audio again")


def _overloaded(cause: str) -> CallError:
    message = f"{cause}; retry shortly or on another node"
    return CallError(Reason.OVERLOADED, message, retry_after_s=1.0)
