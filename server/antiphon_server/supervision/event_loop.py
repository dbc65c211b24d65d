"""The coordinator's event loop: uvloop, with gRPC's events taken as fast as they come.

gRPC's poller writes a byte to a socket for each event, and its reader takes one in each round of
the loop. The socket holds under 300. Past that the poller blocks, so the whole process gets one
event a round: with rounds of 5 ms, 200 a second, for callers and workers together.
"""

import socket
from collections.abc import Callable
from typing import Any

import uvloop

_MOST_BYTES = 400
_ONLY_LOOK = int(socket.MSG_PEEK | socket.MSG_DONTWAIT)


class EventLoop(uvloop.Loop):
    def add_reader(self, fd: Any, callback: Callable[..., Any], *args: Any) -> None:  # type: ignore[override]
        def catch_up() -> None:
            # The reader handles every event that is queued, and needs one byte left to read.
            try:
                if (surplus := len(fd.recv(_MOST_BYTES, _ONLY_LOOK)) - 1) > 0:
                    fd.recv(surplus)
            except BlockingIOError:  # another loop of this process has taken them
                return
            callback(*args)

        if isinstance(fd, socket.socket) and "_handle_events" in repr(callback):
            super().add_reader(fd, catch_up)
        else:
            super().add_reader(fd, callback, *args)
