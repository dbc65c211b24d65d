"""The count of what one RPC's client has sent, from the pieces that the relay passes on."""

import itertools
import zlib
from collections import deque
from typing import Any

from antiphon_server.config import Limits
from antiphon_server.errors import CallError, Reason
from antiphon_server.ports.connections import Connection
from antiphon_server.ports.intake import SMALL_BYTES, Arrival

HEADER = "antiphon-inflow"

_PREFIX_BYTES = 5
"""Before each message: whether it is compressed, and its length."""

_RPC_BYTES = 16 << 10
"""What gRPC keeps for an RPC that has no message."""

_GZIP_OR_DEFLATE = 32 + zlib.MAX_WBITS
_INFLATED_AT_ONCE = 256 << 10

_numbers = itertools.count()


def largest_message_bytes(limits: Limits) -> int:
    """Well above our own limits, whose errors don't look like overload as gRPC's does."""
    return min(4 * max(limits.max_audio_bytes, limits.max_text_bytes), 2**31 - 1)


class Inflow(Arrival):
    """Each message counts until the handler takes it. A compressed one counts as inflated."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection.intake, connection.holdings)
        self.connection = connection
        self.key = str(next(_numbers))
        self.compressed = False
        """Some message of it was."""
        self._sizes: deque[int] = deque()
        """Of the messages that are whole."""
        self._whole_bytes = self._large_messages = 0
        # These four are of the unfinished message.
        self._prefix = b""
        self._got = self._inflated = 0
        self._inflater: Any = None
        self._takes_large = True
        self._recount()

    def receive(self, content: bytes) -> None:
        at = 0
        # The usual frame is one whole message, not compressed.
        if (
            not self._got
            and int.from_bytes(content[:_PREFIX_BYTES]) == len(content) - _PREFIX_BYTES
        ):
            at = self._got = len(content)
            self._finish()
        while at < len(content):
            if len(self._prefix) < _PREFIX_BYTES:
                piece = content[at : at + _PREFIX_BYTES - len(self._prefix)]
                self._prefix += piece
                count = len(piece)
            else:
                count = min(self._length() - self._got, len(content) - at)
                if self._prefix[0]:
                    self._inflate(content[at : at + count])
            self._got, at = self._got + count, at + count
            if self._got == self._length():
                self._finish()
        if self._got:
            self.progress(len(content))
        self._recount()

    def take(self) -> None:
        """The handler has read a message, and counts it from now on."""
        if self._sizes:
            self._whole_bytes -= (size := self._sizes.popleft())
            self._large_messages -= size > SMALL_BYTES
            self._recount()

    def reply(self, size_bytes: int) -> None:
        """A unary reply counts, and a drain waits for it, until it has been sent."""
        if not self.closed:
            self.count(self.size_bytes + size_bytes)
            self.connection.delivering(self, under_way=True)

    def leave_to_grpc(self) -> None:
        """Its handler is a library's, such as health's, which can't be told of a refusal."""
        self.on_refusal, self._takes_large = lambda _: self.connection.give_way(), False
        if self.refusal:
            self.connection.give_way()
        self._recount()

    def close(self) -> None:
        super().close()
        self.connection.delivering(self, under_way=False)

    def _length(self) -> int:
        return _PREFIX_BYTES + int.from_bytes(self._prefix[1:])

    def _inflate(self, data: bytes) -> None:
        """Only to learn its size, which a few kilobytes can make hundreds of megabytes."""
        self.compressed = True
        inflater = self._inflater = self._inflater or zlib.decompressobj(_GZIP_OR_DEFLATE)
        most = largest_message_bytes(self.intake.limits())
        while data and not (self.closed or inflater.eof):
            try:
                self._inflated += len(inflater.decompress(data, _INFLATED_AT_ONCE))
            except zlib.error:
                self.refuse(
                    CallError(Reason.INVALID_EVENT, "a message is not valid gzip or deflate")
                )
            if self._inflated > most:
                fault = f"a message inflates to over {most} bytes; send it in several of a stream"
                self.refuse(CallError(Reason.LIMIT_EXCEEDED, fault))
            data = inflater.unconsumed_tail
            self._recount()

    def _finish(self) -> None:
        self._sizes.append(size := self._got + self._inflated)
        self._whole_bytes += size
        self._large_messages += size > SMALL_BYTES
        self._prefix, self._got, self._inflated, self._inflater = b"", 0, 0, None
        self.whole()

    def _recount(self) -> None:
        unfinished = self._got + self._inflated
        large = bool(self._large_messages) or unfinished > SMALL_BYTES
        if large and not (self._takes_large or self.closed):
            self.connection.give_way()
        self.hold(_RPC_BYTES + self._whole_bytes + unfinished, large=large)


class Inflows(dict[str, Inflow]):
    """Those of one server's open RPCs, by key."""

    def find(self, metadata: Any) -> Inflow | None:
        """None if the RPC has already ended. Ours is the last such header, whatever was sent."""
        return self.get(next((v for k, v in reversed(metadata or ()) if k == HEADER), ""))
