"""One worker's process tree, from exec to the moment that all of it is gone."""

import asyncio
import json
import os
import shutil
import signal
import struct
import sys
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from antiphon.worker.v1.worker_pb2 import StepNote
from antiphon_server.concurrency import despite_cancellation
from antiphon_server.errors import Death, WorkerError
from antiphon_server.supervision import linux
from antiphon_server.supervision.descendants import Descendants
from antiphon_server.supervision.launches import Launch

_WATCHDOGS_THREAD = ThreadPoolExecutor(1, "watchdog")
"""Nothing that a caller asks for runs here, so no load can blind the watchdog."""

_SIGNALS_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_ONE_STACK_S = 0.1
_LONGEST_LINE_BYTES = 4096
_LONGEST_PARENT_BYTES = 50
"""A Unix socket's path has 107 bytes, and vLLM names its own sockets with 36 of them."""


class Memory(NamedTuple):
    resident_bytes: int
    private_bytes: int


class WorkerProcess:
    def __init__(
        self,
        folder: Path,
        pid: int,
        keeper_pid: int,
        ending: asyncio.Task[WorkerError],
        note_file: int,
    ) -> None:
        self.folder = folder
        self.pid = pid
        self.ending = ending
        """Finishes once the whole tree is gone, with how the worker ended."""
        self._tree = Descendants(keeper_pid)
        self._note_file = note_file

    @property
    def socket(self) -> Path:
        return self.folder / "socket"

    async def listening(self) -> None:
        # Polled, because gRPC's own retries back off and would add to every restart.
        while not self.socket.exists():  # noqa: ASYNC110
            await asyncio.sleep(0.01)

    def stepping_jobs(self) -> set[int]:
        """The jobs in the step that it is frozen in, or died in."""
        note = os.pread(self._note_file, 1 << 16, 0)
        length = struct.unpack_from("<I", note)[0] if note else 0
        return set(StepNote.FromString(note[4 : 4 + length]).jobs)

    def is_stopped(self) -> bool:
        """As by SIGSTOP, or by a debugger."""
        with suppress(psutil.Error, OSError):
            status = psutil.Process(self.pid).status()
            return status in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
        return False

    async def resident_bytes(self) -> int:
        loop = asyncio.get_running_loop()
        return (await loop.run_in_executor(_WATCHDOGS_THREAD, self.memory)).resident_bytes

    async def dump_stacks(self) -> None:
        """Have it write its engine thread's stack to its log, and then every thread's.

        Python reads other threads' stacks while they run, which can crash it halfway. So the stack
        that matters most is asked for first, alone.
        """
        self._signal(signal.SIGUSR2)
        self._signal(signal.SIGCONT)  # in case it was stopped
        await asyncio.sleep(_ONE_STACK_S)
        self._signal(signal.SIGUSR1)

    def _signal(self, number: signal.Signals) -> None:
        if not self.ending.done():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def memory(self, *, with_private: bool = False) -> Memory:
        """What the whole tree uses. This blocks, for longer if private pages are counted.

        What can't be measured, as when descriptors have run out, counts as nothing. That is the
        coordinator's trouble, and no reason to kill a worker.
        """
        resident = private = 0
        with suppress(psutil.Error, OSError):
            for member in self._tree.now():
                with suppress(psutil.Error):
                    resident += member.memory_info().rss
                    private += member.memory_full_info().uss if with_private else 0
        return Memory(resident, private)


@asynccontextmanager
async def running(launch: Launch, on_line: Callable[[str], None]) -> AsyncIterator[WorkerProcess]:
    """Start a worker under a keeper. Leaving the block kills the tree and waits until it's gone."""
    with ExitStack() as cleanup:
        fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_PARENT_BYTES
        folder = Path(tempfile.mkdtemp(prefix="antiphon-", dir=None if fits else "/tmp"))
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        note_file = os.open(folder / "step", os.O_RDONLY | os.O_CREAT, 0o600)
        cleanup.callback(os.close, note_file)
        command, env = launch.furnish(folder)
        keeper = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "antiphon_server.supervision.keeper"),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,  # so that Ctrl-C reaches the coordinator alone
        )
        assert keeper.stdin and keeper.stdout and keeper.stderr
        relay = asyncio.create_task(_relay(keeper.stderr, on_line))
        waking = asyncio.create_task(_keep_awake(keeper))
        cleanup.callback(waking.cancel)
        try:
            order = {"command": command, "env": env, "folder": str(folder)}
            keeper.stdin.write(json.dumps(order).encode() + b"\n")
            if not (pid := await keeper.stdout.readline()):
                raise WorkerError(f"{command[0]} could not be started")
            ending = asyncio.create_task(_ending(keeper.stdout, int(pid)))
            yield WorkerProcess(folder, int(pid), keeper.pid, ending, note_file)
        finally:
            keeper.stdin.close()
            await despite_cancellation(asyncio.gather(keeper.wait(), relay))


async def _keep_awake(keeper: asyncio.subprocess.Process) -> None:
    """A keeper that was stopped would neither report its worker's end nor bring it about."""
    with suppress(ProcessLookupError):
        while True:
            await asyncio.sleep(1)
            keeper.send_signal(signal.SIGCONT)


async def _ending(keeper_output: asyncio.StreamReader, pid: int) -> WorkerError:
    earlier_kills = linux.out_of_memory_kills()
    if not (report := await keeper_output.read()):
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
        return WorkerError("lost its keeper process", Death.OUTSIDE)
    code = int(report)
    if code >= 0:
        return WorkerError(f"exited with code {code}")
    if -code == signal.SIGKILL and linux.out_of_memory_kills() > earlier_kills:
        return WorkerError("was killed by SIGKILL, probably because the kernel ran out of memory")
    death = Death.OUTSIDE if -code in _SIGNALS_FROM_OUTSIDE else Death.OWN
    return WorkerError(f"was killed by {signal.Signals(-code).name}", death)


async def _relay(output: asyncio.StreamReader, on_line: Callable[[str], None]) -> None:
    partial = b""
    while data := await output.read(1 << 16):
        *lines, partial = (partial + data).replace(b"\r", b"\n").split(b"\n")
        partial = partial[:_LONGEST_LINE_BYTES]
        for line in filter(bytes.strip, lines):
            on_line(line[:_LONGEST_LINE_BYTES].decode(errors="replace"))
    if partial.strip():
        on_line(partial.decode(errors="replace"))
