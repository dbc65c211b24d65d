"""What a front end tells the call layer about whoever is calling."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from antiphon_server.ports.connections import Connection

Event = TypeVar("Event")

Send: TypeAlias = Callable[[Event], Awaitable[None]]
"""Gives the client an event, and waits while the client isn't reading."""

_UNPRINTABLE = re.compile(r"[^ -~]")


@dataclass(frozen=True)
class Caller:
    transport: str
    """Such as "grpc"."""
    method: str
    """Names the span of the call's trace."""
    headers: Mapping[str, str]
    """With names in lower case: authorization, traceparent, x-request-id."""
    timeout_s: float | None = None
    needs_token: bool = True
    """False on a protocol that has no tokens. Whoever reaches its port is then a caller."""
    connection: Connection | None = None

    @property
    def request_id(self) -> str:
        """What a proxy or the client calls it, as against the id in the call's config.

        It is sent back in headers, so it holds nothing that a header or a terminal can't take.
        """
        return _UNPRINTABLE.sub("?", self.headers.get("x-request-id", "")[:256]).strip()
