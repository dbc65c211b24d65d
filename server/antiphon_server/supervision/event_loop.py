"""The coordinator's event loop: uvloop, with gRPC's events taken as fast as they come.

gRPC's poller writes a byte to a socket for each event, and its reader takes one in each round of
the loop. The socket holds under 300. Past that the poller blocks, so the whole process gets one
event a round: with rounds of 5 ms, 200 a second, for callers and workers together.
"""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvloop

_MOST_BYTES = 4096


class EventLoop(uvloop.Loop):
    def add_reader(self, fd: Any, callback: Callable[..., Any], *args: Any) -> None:  # type: ignore[override]
        def catch_up() -> None:
            # The reader handles every event that is queued, and needs one byte left to read.
            with suppress(BlockingIOError):
                if surplus := len(fd.recv(_MOST_BYTES, socket.MSG_PEEK | socket.MSG_DONTWAIT)[1:]):
                    fd.recv(surplus)
            callback(*args)

        if isinstance(fd, socket.socket) and "_handle_events" in repr(callback):
            super().add_reader(fd, catch_up)
        else:
            super().add_reader(fd, callback, *args)
