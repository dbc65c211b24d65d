"""As much of HTTP/2's framing (RFC 9113, sections 4 and 6) as it takes to count gRPC's messages."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

DATA, HEADERS, RST_STREAM, GOAWAY, CONTINUATION = 0, 1, 3, 7, 9
END_STREAM, END_HEADERS, PADDED = 0x1, 0x4, 0x8

_HEAD = struct.Struct(">IBI")
"""The length shares its word with the kind."""
_PREFACE_BYTES = 24


@dataclass(slots=True)
class Frame:
    kind: int | None
    """None for the client's preface, which has no head."""
    flags: int
    stream: int
    length: int
    seen: int = 0
    """How much of its payload has come, with the latest piece."""
    padding: int = 0

    def head(self, without: int = 0) -> bytes:
        if self.kind is None:
            return b""
        return _HEAD.pack(self.length << 8 | self.kind, self.flags & ~without, self.stream)

    def content(self, piece: bytes) -> bytes:
        """The latest piece of a DATA frame, less its padding."""
        if not (self.flags & PADDED and piece):
            return piece
        start = self.seen - len(piece)
        if start == 0:
            self.padding = piece[0]
        return piece[start == 0 : max(self.length - self.padding - start, 0)]


class Heads:
    """What a server sends, of which only the frames' heads matter."""

    def __init__(self) -> None:
        self._head = b""
        self._to_skip = 0

    @property
    def between_frames(self) -> bool:
        return not (self._head or self._to_skip)

    def read(self, data: bytes) -> list[tuple[int, int, int]]:
        """The kind, flags and stream of each frame that begins."""
        data, at, heads = self._head + data, self._to_skip, []
        while at + _HEAD.size <= len(data):
            word, flags, stream = _HEAD.unpack_from(data, at)
            heads.append((word & 0xFF, flags, stream))
            at += _HEAD.size + (word >> 8)
        self._head, self._to_skip = data[at:], max(at - len(data), 0)
        return heads


class Frames:
    """What a client sends. It keeps no payload."""

    def __init__(self) -> None:
        self._frame: Frame | None = Frame(None, 0, 0, _PREFACE_BYTES)
        self._head = b""

    def split(self, data: bytes) -> Iterator[tuple[Frame, bytes, bool]]:
        """Each piece of a payload, after its frame, and whether it is that frame's first."""
        data, self._head, at = self._head + data, b"", 0
        while at < len(data):
            if first := self._frame is None:
                if len(data) - at < _HEAD.size:
                    self._head = data[at:]
                    return
                word, flags, stream = _HEAD.unpack_from(data, at)
                self._frame = Frame(word & 0xFF, flags, stream & 0x7FFFFFFF, word >> 8)
                at += _HEAD.size
            frame = self._frame
            assert frame
            piece = data[at : at + frame.length - frame.seen]
            at += len(piece)
            frame.seen += len(piece)
            if frame.seen == frame.length:
                self._frame = None
            yield frame, piece, first


def goaway(last_stream: int) -> bytes:
    """A client retries its later streams on a new connection, since they have had no effect."""
    return Frame(GOAWAY, 0, 0, 8).head() + last_stream.to_bytes(4) + bytes(4)


def last_header(stream: int, name: str, value: str) -> bytes:
    """A frame that ends a block of headers with one more. It leaves HPACK's table as it is."""
    field = bytes([0, len(name), *name.encode(), len(value), *value.encode()])
    return Frame(CONTINUATION, END_HEADERS, stream, len(field)).head() + field
