"""The fork server, which has FFmpeg loaded so that a decoder starts in milliseconds.

Its standard input is a socket, on which the coordinator sends one end of a new socket for each
input. It forks a decoder to serve that, and kills the decoder when the coordinator closes the other
end or memory runs short. It reads no audio itself. It dies with the coordinator, and they with it.
"""

import gc
import os
import resource
import select
import signal
import socket
import time
import traceback
from contextlib import suppress
from typing import NoReturn

from antiphon_server.media.decoder import limits, work
from antiphon_server.media.decoder.wire import FromDecoder, message
from antiphon_server.supervision import linux

_MEMORY_PERIOD_S = 0.1
_UNSEEN_BYTES = 4608 << 10
"""What a decoder takes without seeming to grow: its copies of our pages, and its page tables."""


class ForkServer:
    def __init__(self, orders: socket.socket) -> None:
        self._orders = orders
        self._poll = select.poll()
        self._poll.register(orders, select.POLLIN)
        self._exits, wake = os.pipe2(os.O_NONBLOCK)
        self._poll.register(self._exits, select.POLLIN)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._descriptors = {self._exits, wake}
        self._lines: dict[int, int] = {}
        """The socket of each running decoder whose call is still there, by process id."""

    def run(self) -> None:
        look_at = 0.0
        while True:
            for ready, _ in self._poll.poll(_MEMORY_PERIOD_S * 1000 if self._lines else None):
                if ready == self._exits:
                    self._reap()
                elif ready != self._orders.fileno():
                    self._hang_up(ready)
                elif not self._take_order():
                    return
            if time.monotonic() > look_at:
                self._check_memory()
                look_at = time.monotonic() + _MEMORY_PERIOD_S

    def _take_order(self) -> bool:
        order, lines, _, _ = socket.recv_fds(self._orders, 1, 1)
        for line in lines:
            # Held open until the coordinator hangs up, so that it can be told how a decoder died.
            self._poll.register(line, select.POLLHUP)
            self._descriptors.add(line)
            try:
                pid = os.fork()
            except OSError:
                _tell(line, None)
                continue
            if not pid:
                _become_decoder(line, self._descriptors)
            self._lines[pid] = line
        return bool(order)

    def _hang_up(self, line: int) -> None:
        for pid in [pid for pid, its in self._lines.items() if its == line]:
            self._kill(pid)
        self._poll.unregister(line)
        self._descriptors.remove(line)
        os.close(line)

    def _reap(self) -> None:
        os.read(self._exits, 4096)
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if line := self._lines.pop(ended[0], None):
                    _tell(line, os.waitstatus_to_exitcode(ended[1]))

    def _check_memory(self) -> None:
        """The kernel holds each to the limit. Here they are held to it together."""
        allowed = linux.anonymous_bytes(os.getpid()) + limits.EACH_BYTES - _UNSEEN_BYTES
        growth = {pid: max(0, linux.anonymous_bytes(pid) - allowed) for pid in self._lines}
        while sum(growth.values()) > limits.GROWTH_BYTES:
            largest = max(growth, key=growth.__getitem__)
            del growth[largest]
            _tell(self._kill(largest), None)

    def _kill(self, pid: int) -> int:
        os.kill(pid, signal.SIGKILL)  # not yet reaped, so the id is still its own
        return self._lines.pop(pid)


def _tell(line: int, exit_code: int | None) -> None:
    """Never waits. If the call has left no room for this, it meets the end of the socket."""
    connection = socket.socket(fileno=line)
    with suppress(OSError):
        connection.send(message(FromDecoder.DIED, exit_code), socket.MSG_DONTWAIT)
    with suppress(OSError):
        connection.shutdown(socket.SHUT_WR)
    connection.detach()


def _become_decoder(line: int, inherited: set[int]) -> NoReturn:
    try:
        linux.die_with_parent()
        linux.volunteer_for_oom_kill()
        signal.set_wakeup_fd(-1)
        os.dup2(line, 0)
        for descriptor in inherited:
            os.close(descriptor)
        for limit, most in (
            (resource.RLIMIT_DATA, linux.data_bytes() + limits.GROWTH_BYTES),
            (resource.RLIMIT_CORE, 0),  # a dump would hold the caller's audio
        ):
            with suppress(ValueError):  # the operator's own limit is lower
                resource.setrlimit(limit, (most, most))
        work.decode(socket.socket(fileno=0))
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    linux.die_with_parent()
    # A service manager may signal every process; it is for the coordinator to drain and stop.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    work.warm_up()
    gc.freeze()  # or a decoder's first collection would copy every page of objects
    ForkServer(socket.socket(fileno=0)).run()
