"""Feeds FFmpeg's demuxers, from an input that is all there or from one that is still arriving."""

import io
import threading
from collections.abc import Callable, Iterator
from enum import Enum, auto
from queue import SimpleQueue
from typing import TypeAlias

from antiphon_server.media.readers.framing import Check
from antiphon_server.media.readers.source import Block, Reader, Source
from antiphon_server.media.stored import StoredBytes

# A file's audio. None stands for work that gave none, such as passing over a picture.
Decode: TypeAlias = Callable[[io.RawIOBase], Iterator[Block | None]]

_READ_BYTES = 32 * 1024  # FFmpeg's own buffer size
# The most that the thread does between answers. Each answer costs two thread switches.
_STEPS_PER_ANSWER = 32  # packets, of about 20 ms each
_BYTES_PER_ANSWER = 1024 * 1024  # of samples


def read_whole(source: Source, decode: Decode, check: Check, header: bytes) -> Reader:
    """Reads an input that is all there, and so can be read in any order."""
    file = _View(header, source.rest())
    yield from check(source)
    for block in decode(file):
        if block:
            yield block
        yield from source.pause_if_due()


class _View(io.RawIOBase):
    """A header and a body as one file, with no copy of the body."""

    def __init__(self, header: bytes, body: memoryview | StoredBytes) -> None:
        self._header = header
        self._body = body
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        start = (0, self._at, len(self._header) + len(self._body))[whence]
        self._at = max(0, start + offset)
        return self._at

    def read(self, size: int = -1) -> bytes:
        if (start := self._at - len(self._header)) < 0:
            data = self._header[self._at : self._at + size]
        else:
            data = bytes(self._body[start : start + size])
        self._at += len(data)
        return data


class _Signal(Enum):
    STARVED = auto()
    DONE = auto()


class StreamDemuxer(io.RawIOBase):
    """Reads an input as it arrives.

    FFmpeg pulls its bytes and can't be suspended, so it runs on a thread, with this object as its
    file. That thread and the reader take turns: each message either way gets one answer.
    """

    def __init__(self) -> None:
        self._to_thread: SimpleQueue[bytes | None] = SimpleQueue()  # None: stop
        self._from_thread: SimpleQueue[list[Block] | _Signal | Exception] = SimpleQueue()
        self._blocks: list[Block] = []
        self._unread = memoryview(b"")
        self._stopped = False
        self._at_end = False

    def blocks(self, source: Source, decode: Decode, check: Check, header: bytes) -> Reader:
        self._unread = memoryview(header)
        threading.Thread(target=self._run, args=[decode], name="demuxer", daemon=True).start()
        copy = Source()
        checking = check(copy)
        try:
            while (message := self._from_thread.get()) is not _Signal.DONE:
                if isinstance(message, Exception):
                    raise message
                if message is _Signal.STARVED:
                    copy.ended = not (yield from source.wait())
                    data = source.take(_READ_BYTES)
                    copy.append(data)
                    next(checking, None)
                    self._to_thread.put(data)
                else:
                    yield from message
                    yield from source.pause_if_due()
                    self._to_thread.put(b"")
            # A demuxer stops at the last sample that it knows of. Whatever follows is checked too.
            while not copy.ended:
                copy.ended = not (yield from source.wait())
                copy.append(source.take(_READ_BYTES))
                next(checking, None)
        finally:
            self._to_thread.put(None)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        """FFmpeg's read, on the thread."""
        if not self._unread and not self._at_end:
            self._hand_over_blocks()
            self._unread = memoryview(self._ask(_Signal.STARVED))
            self._at_end = not self._unread
        data, self._unread = self._unread[:size], self._unread[size:]
        return bytes(data)

    def _run(self, decode: Decode) -> None:
        try:
            for step, block in enumerate(decode(self), 1):
                if block:
                    self._blocks.append(block)
                held_bytes = sum(held.samples.nbytes for held in self._blocks)
                if step % _STEPS_PER_ANSWER == 0 or held_bytes >= _BYTES_PER_ANSWER:
                    blocks, self._blocks = self._blocks, []
                    self._ask(blocks)
                if self._stopped:
                    break
        except Exception as error:
            self._hand_over_blocks()
            self._from_thread.put(error)
        else:
            self._hand_over_blocks()
            self._from_thread.put(_Signal.DONE)

    def _hand_over_blocks(self) -> None:
        if self._blocks:
            blocks, self._blocks = self._blocks, []
            self._ask(blocks)

    def _ask(self, message: list[Block] | _Signal) -> bytes:
        if self._stopped:
            return b""
        self._from_thread.put(message)
        answer = self._to_thread.get()
        self._stopped = answer is None
        return answer or b""
