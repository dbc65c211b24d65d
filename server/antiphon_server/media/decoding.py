"""The bytes of any input format to samples at a model's rate, off the event loop."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import aclosing, closing
from fractions import Fraction
from typing import Any, Self, TypeVar

from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.media.clock import Clock
from antiphon_server.media.conversion import Converter
from antiphon_server.media.formats import Samples, check_input_format
from antiphon_server.media.readers.detection import Input
from antiphon_server.media.readers.source import Notify
from antiphon_server.media.stored import WholeFile
from antiphon_server.media.threads import DECODING

Result = TypeVar("Result")

# A turn on a thread ends at the first packet, frame or chunk after this long, or once it has
# decoded this much. The next starts only when it is asked for, so work stops with its call.
_TURN_S = 0.02
_BLOCK_SECONDS = 2
# Converting this many headerless bytes takes less time than handing them to a thread.
_INLINE_BYTES = 8192


def _ignore(notice: str) -> None:
    pass


class _Turns:
    """Runs the work on one input, a turn at a time."""

    def __init__(self, input: Input) -> None:
        self._input = input
        self._latest: Future[Any] | None = None

    async def take(self, work: Callable[[], Result], *, inline: bool = False) -> Result:
        def turn() -> Result:
            self._input.source.start_turn(_TURN_S)
            return work()

        if inline:
            return turn()
        self._latest = running = DECODING.submit(turn)
        return await asyncio.wrap_future(running)

    def close(self) -> None:
        """Closes the input, once any turn that a cancellation left running has ended."""
        latest, self._latest = self._latest, None
        if latest:
            input = self._input
            latest.add_done_callback(lambda _: input.close())
        else:
            self._input.close()


class StreamDecoder:
    """Decodes bytes that are cut anywhere into (frames, channels) blocks at `rate_hz`.

    Run one of its generators at a time. After an error or a cancellation, it can only be closed.
    It keeps `clock` up to date with the blocks, and calls `notify` on the event loop.
    """

    _SEEKABLE = False

    def __init__(
        self,
        format: AudioFormat,
        *,
        rate_hz: int,
        separate_channels: bool,
        track: int | None = None,
        clock: Clock | None = None,
        notify: Notify = _ignore,
    ) -> None:
        check_input_format(format)
        self._notify = notify
        self._notices: list[str] = []
        note = self._notices.append
        self._input = Input(format, seekable=self._SEEKABLE, track=track, notify=note)
        self._turns = _Turns(self._input)
        self._converter = Converter(
            rate_hz, separate_channels=separate_channels, clock=clock or Clock(), notify=note
        )
        self._block_frames = 2 * _BLOCK_SECONDS * rate_hz

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._turns.close()

    def feed(self, data: bytes) -> AsyncGenerator[Samples, None]:
        """All the audio that the bytes so far hold, less a few milliseconds in the resampler."""
        return self._decode(data)

    def flush(self) -> AsyncGenerator[Samples, None]:
        """What the resampler holds. The input may go on afterwards."""
        return self._decode(b"", drain=True)

    def finish(self) -> AsyncGenerator[Samples, None]:
        """Ends the input and gives the rest of the audio. Raises if the file is not whole."""
        return self._decode(b"", drain=True, last=True)

    async def _decode(
        self, data: bytes, *, drain: bool = False, last: bool = False
    ) -> AsyncGenerator[Samples, None]:
        source = self._input.source
        if data:
            source.append(data)
        source.ended |= last
        more = True
        while more:
            inline = self._input.headerless and len(source) <= _INLINE_BYTES and not drain
            samples, more = await self._turns.take(lambda: self._step(drain), inline=inline)
            while self._notices:
                self._notify(self._notices.pop(0))
            # One frame of a codec can be many seconds long.
            for start in range(0, len(samples), self._block_frames):
                yield samples[start : start + self._block_frames]

    def _step(self, drain: bool) -> tuple[Samples, bool]:
        """The next audio, and whether the bytes so far may hold more."""
        while block := self._input.next_block():
            self._converter.add(block)
            if self._converter.held_seconds >= _BLOCK_SECONDS:
                return self._converter.take(), True
        paused = self._input.source.paused
        if drain and not paused:
            self._converter.drain()
        return self._converter.take(), paused


class FileDecoder(StreamDecoder):
    """Decodes a whole file, which unlike a stream may have its index last."""

    _SEEKABLE = True

    def read(self, data: WholeFile) -> AsyncGenerator[Samples, None]:
        self._input.source.set_whole(data)
        return self.finish()


async def decode_file(
    data: bytes, format: AudioFormat, *, rate_hz: int, separate_channels: bool
) -> AsyncGenerator[Samples, None]:
    """The blocks of a whole file's default track."""
    with FileDecoder(format, rate_hz=rate_hz, separate_channels=separate_channels) as decoder:
        async with aclosing(decoder.read(data)) as blocks:
            async for block in blocks:
                yield block


async def is_longer(
    data: WholeFile, format: AudioFormat, seconds: float, track: int | None = None
) -> bool:
    """Whether a whole file passes a length. It is decoded, since headers may say nothing or lie."""
    file = Input(format, seekable=True, track=track, notify=_ignore)
    file.source.set_whole(data)

    def measure_some() -> Fraction:
        length_s = Fraction(0)
        while block := file.next_block():
            length_s += Fraction(len(block.samples), block.rate_hz)
        return length_s

    with closing(_Turns(file)) as turns:
        total_s = await turns.take(measure_some)
        while total_s <= seconds and file.source.paused:
            total_s += await turns.take(measure_some)
    return total_s > seconds
