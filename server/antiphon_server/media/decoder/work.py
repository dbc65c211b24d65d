"""A decoder's life: it reads one input, sends its audio to the coordinator, and ends."""

import io
import json
import os
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import av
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
from antiphon_server.media.pipeline import Order, Output, Pipeline, Skip
from antiphon_server.media.readers.coded import read_coded
from antiphon_server.media.readers.source import CutOffError, Source

_KEPT_PIECES = 8  # a demuxer goes to and fro between an index and each track
_TOO_LARGE = (
    f"the audio needs over {limits.GROWTH_BYTES >> 20} MiB of memory to decode, so it is corrupt "
    "or very long; send an undamaged file, or send it in parts"
)


def warm_up() -> None:
    """Decode some Opus, so that what is loaded on first use is loaded once, before any fork."""
    with av.open(file := io.BytesIO(), "w", "webm") as output:
        stream = output.add_stream("libopus", 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 4800), np.float32), "flt", "mono")
        frame.sample_rate = 48_000
        output.mux(stream.encode(frame) + stream.encode(None))
    pipeline, source = Pipeline(Order(16_000)), Source(file.getvalue())
    for block in read_coded(source, lambda: None, declared_mp3=False, track=0, notify=print):
        assert block
        pipeline.add(block)
    pipeline.take(drain=True)


def decode(connection: socket.socket) -> None:
    with connection, suppress(ConnectionError):  # the call has ended
        _answer(_Line(connection))


def _answer(line: "_Line") -> None:
    line.send(FromDecoder.STARTED, os.getpid())
    try:
        _Work(line).run()
    except CutOffError as error:
        line.send(FromDecoder.CUT_OFF, error.detail)
    except CallError as error:
        line.send(FromDecoder.FAILED, [error.reason.name, str(error)])
    except MemoryError:
        line.send(FromDecoder.FAILED, [Reason.INVALID_AUDIO.name, _TOO_LARGE])
    else:
        line.send(FromDecoder.DONE)


class _Line:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def send(self, kind: FromDecoder, body: Any = None) -> None:
        self._connection.send(message(kind, body))

    def receive(self) -> tuple[int, bytes]:
        if not (data := self._connection.recv(MESSAGE_BYTES)):
            raise ConnectionResetError
        return data[0], data[1:]


class _HeldFile:
    """A whole file that the coordinator holds."""

    def __init__(self, line: _Line, size_bytes: int) -> None:
        self._line = line
        self._size_bytes = size_bytes
        self._piece = lru_cache(_KEPT_PIECES)(self._fetch)

    def __len__(self) -> int:
        return self._size_bytes

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(self._size_bytes)
        return b"".join(
            self._piece(at // PIECE_BYTES)[max(start - at, 0) : stop - at]
            for at in range(start - start % PIECE_BYTES, stop, PIECE_BYTES)
        )

    def _fetch(self, number: int) -> bytes:
        self._line.send(FromDecoder.PIECE, number)
        return self._line.receive()[1]


class _Work:
    def __init__(self, line: _Line) -> None:
        order, self._declared_mp3, size_bytes = json.loads(line.receive()[1])
        self._line = line
        self._event: int | None = None
        self._order = Order(**order)
        self._pipeline = Pipeline(self._order)
        self._source = Source(None if size_bytes is None else _HeldFile(line, size_bytes))

    def run(self) -> None:
        blocks = read_coded(
            self._source,
            self._wait_for_bytes,
            declared_mp3=self._declared_mp3,
            track=self._order.track,
            notify=self._pipeline.notify,
        )
        try:
            for block in blocks:
                if block:
                    self._give(self._pipeline.add(block))
                else:
                    self._wait_for_bytes()
        except CutOffError:
            self._give(self._pipeline.take(drain=True))
            raise
        self._give(self._pipeline.take(drain=True))

    def _wait_for_bytes(self) -> None:
        while True:
            self._give(self._pipeline.take(drain=self._event == ToDecoder.FLUSH))
            if self._event:  # the first comes unasked
                self._line.send(FromDecoder.MORE)
            self._event, data = self._line.receive()
            if self._event != ToDecoder.FLUSH:
                break
        self._source.append(data)
        self._source.ended = self._event == ToDecoder.END

    def _give(self, outputs: Iterable[Output]) -> None:
        for output in outputs:
            if isinstance(output, str):
                self._line.send(FromDecoder.NOTICE, output)
            elif isinstance(output, Skip):
                self._line.send(FromDecoder.SKIP, output)
            else:
                channels = output.shape[1]
                frames = PIECE_BYTES // (channels * output.itemsize)
                for start in range(0, len(output) or 1, frames):
                    samples = output[start : start + frames].tobytes()
                    self._line.send(FromDecoder.AUDIO, channels.to_bytes(4, "little") + samples)
