"""Gives one of FFmpeg's demuxers its input as a file, and checks that input on the way."""

import io
from collections.abc import Callable, Iterator
from typing import TypeAlias

import av

from antiphon_server.errors import CallError
from antiphon_server.media.readers.framing import Prelude
from antiphon_server.media.readers.kinds import Demuxer
from antiphon_server.media.readers.source import Block, CutOffError, Reader, Source

Decode: TypeAlias = Callable[[io.RawIOBase], Iterator[Block]]

_READ_BYTES = 32 * 1024  # FFmpeg's own buffer size
_TELLING_ZEROS = 16


def demux(
    source: Source, demuxer: Demuxer, decode: Decode, wait_for_bytes: Callable[[], None]
) -> Reader:
    """Damage is reported as soon as it is found, and a missing end after the audio before it."""
    prelude = Prelude(b"", demuxer.check)
    if demuxer.prelude:
        prelude = yield from demuxer.prelude(source)
    file = (
        _Whole(source, prelude) if source.is_whole else _Arriving(source, prelude, wait_for_bytes)
    )
    has_audio = False
    try:
        for block in decode(file):
            has_audio = True
            yield block
    except (av.FFmpegError, CallError) as error:
        file.check_zeros()
        # A missing end explains a failure in the header, or one that nothing follows.
        is_at_end = not has_audio or isinstance(error, av.FFmpegError)
        if file.fault and (is_at_end or not isinstance(file.fault, CutOffError)):
            raise file.fault from None
        raise
    file.check_rest()
    if file.fault:
        raise file.fault


class _File(io.RawIOBase):
    fault: CallError | None = None
    """What the check has found."""

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        try:
            return self._read(size)
        except ConnectionError:  # The call has ended. FFmpeg would read again, and PyAV log that.
            return b""

    def _read(self, size: int) -> bytes:
        raise NotImplementedError

    def check_zeros(self) -> None:
        """Checks on for as long as zeros come, which may prove to be a missing end."""

    def check_rest(self) -> None:
        """A demuxer stops at the last sample that it knows of. Whatever follows is checked too."""


class _Whole(_File):
    """An input that is all there, and so can be read in any order."""

    def __init__(self, source: Source, prelude: Prelude) -> None:
        self._header = prelude.header
        self._body, self._start = source.data, source.position
        self._at = 0
        try:
            next(prelude.check(source), None)
        except CutOffError as error:
            self.fault = error

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        start = (0, self._at, len(self._header) + len(self._body) - self._start)[whence]
        self._at = max(0, start + offset)
        return self._at

    def _read(self, size: int) -> bytes:
        if self._at < len(self._header):
            data = self._header[self._at : self._at + size]
        else:
            start = self._start + self._at - len(self._header)
            data = self._body[start : start + size]
        self._at += len(data)
        return data


class _Arriving(_File):
    """An input that is read as it arrives. At any damage, it ends."""

    def __init__(
        self, source: Source, prelude: Prelude, wait_for_bytes: Callable[[], None]
    ) -> None:
        self._source = source
        self._wait_for_bytes = wait_for_bytes
        self._header = io.BytesIO(prelude.header)
        self._copy = Source()
        self._in_zeros = False
        self._checking = prelude.check(self._copy)

    def _read(self, size: int) -> bytes:
        if (header := self._header.read(size)) or self.fault:
            return header
        while not (len(self._source) or self._source.ended):
            self._wait_for_bytes()
        data = self._source.take(size)
        self._copy.append(data)
        self._in_zeros = bool(data) and not any(data[-_TELLING_ZEROS:])
        self._copy.ended = not data
        try:
            next(self._checking, None)
        except CallError as error:
            self.fault = error
            return b""
        return data

    def check_zeros(self) -> None:
        while self._in_zeros and self.read(_READ_BYTES):
            pass

    def check_rest(self) -> None:
        while self.read(_READ_BYTES):
            pass
