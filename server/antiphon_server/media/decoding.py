"""The bytes of any input to samples at a model's rate.

Plain samples are read in this process. Anything that needs FFmpeg goes to a decoder process.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, aclosing, closing, nullcontext, suppress
from itertools import chain
from typing import Self, TypeAlias

from antiphon.v1.common_pb2 import AUDIO_ENCODING_MP3, AudioFormat
from antiphon_server.errors import CallError, Reason
from antiphon_server.media.clock import Clock
from antiphon_server.media.decoder import limits
from antiphon_server.media.decoder.remote import Decoder
from antiphon_server.media.decoder.wire import PIECE_BYTES, ToDecoder
from antiphon_server.media.formats import INPUT_RATES_HZ, Samples, check_input_format
from antiphon_server.media.pipeline import Order, Output, Pipeline, Skip
from antiphon_server.media.readers.plain import PlainInput
from antiphon_server.media.readers.source import CutOffError, Notify, NotPlainError, Source
from antiphon_server.media.stored import WholeFile
from antiphon_server.media.threads import DECODING

Blocks: TypeAlias = AsyncGenerator[Samples, None]
Room: TypeAlias = Callable[[int], AbstractContextManager[object]]
"""Counts so many bytes against a budget for the length of a block, or refuses them."""
_Event: TypeAlias = tuple[ToDecoder, bytes]

# Converting this many headerless bytes takes less time than handing them to a thread.
_INLINE_BYTES = 8192
_BLOCK_S = 4


class Input:
    """One file or stream, as (frames, channels) blocks at the order's rate.

    Run one of its generators at a time. After an error or a cancellation, it can only be closed.
    It keeps `clock` up to date with the blocks. An input that is cut off gives all the audio that
    it has, and then raises `CutOffError`.
    """

    def __init__(
        self,
        format: AudioFormat,
        order: Order,
        *,
        clock: Clock | None = None,
        notify: Notify = lambda notice: None,
        room: Room = nullcontext,
    ) -> None:
        check_input_format(format)
        self._declared_mp3 = format.encoding == AUDIO_ENCODING_MP3
        self._order = order
        self._clock = clock or Clock()
        self._notify = notify
        self._room = room
        self._plain = _Plain(format, order)
        self._decoder: Decoder | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def read(self, file: WholeFile) -> Blocks:
        """All of a file, which unlike a stream may have its index last."""
        return self._blocks(self._read(file))

    def feed(self, data: bytes) -> Blocks:
        """All the audio that a stream's bytes so far hold, less a few ms in the resampler."""
        return self._blocks(self._stream(_pieces(data)))

    def flush(self) -> Blocks:
        """What the resampler holds. The stream may go on afterwards."""
        return self._blocks(self._stream(iter([(ToDecoder.FLUSH, b"")])))

    def finish(self) -> Blocks:
        """Ends a stream, and gives the rest of its audio."""
        return self._blocks(self._stream(iter([(ToDecoder.END, b"")])))

    async def _blocks(self, outputs: AsyncGenerator[Output, None]) -> Blocks:
        frames = _BLOCK_S * self._order.rate_hz
        async with aclosing(outputs):
            async for output in outputs:
                if isinstance(output, str):
                    self._notify(output)
                elif isinstance(output, Skip):
                    self._clock.skip(*output)
                else:
                    for start in range(0, len(output), frames):
                        yield output[start : start + frames]

    async def _read(self, file: WholeFile) -> AsyncGenerator[Output, None]:
        with suppress(NotPlainError):
            for event, piece in chain(_pieces(file), [(ToDecoder.END, b"")]):
                async for output in self._plain.outputs(event, piece):
                    yield output
            return
        async for output in (await self._start_decoder(file)).outputs():
            yield output

    async def _stream(self, events: Iterator[_Event]) -> AsyncGenerator[Output, None]:
        while event := next(events, None):
            try:
                async for output in (self._decoder or self._plain).outputs(*event):
                    yield output
            except NotPlainError as found:
                self._decoder = await self._start_decoder(None)
                again = [] if event[0] is ToDecoder.BYTES else [event]
                events = chain(_pieces(found.header + self._plain.unread()), again, events)

    async def _start_decoder(self, file: WholeFile | None) -> Decoder:
        self._cleanup.enter_context(self._room(limits.EACH_BYTES))
        decoder = self._cleanup.enter_context(closing(Decoder()))
        await decoder.start(self._order, self._declared_mp3, file)
        return decoder


def _pieces(data: WholeFile) -> Iterator[_Event]:
    """Each is a bounded amount of work, so other calls go between and a cancelled one stops."""
    for start in range(0, len(data), PIECE_BYTES):
        yield ToDecoder.BYTES, data[start : start + PIECE_BYTES]


class _Plain:
    """Does for plain samples, on this process's threads, what a `Decoder` does for the rest."""

    def __init__(self, format: AudioFormat, order: Order) -> None:
        self._input = PlainInput(format, order.track)
        self._source = Source()
        self._pipeline = Pipeline(order)
        self._blocks = self._input.blocks(self._source, self._pipeline.notify)

    def unread(self) -> bytes:
        return self._source.take(len(self._source))

    async def outputs(self, event: ToDecoder, data: bytes) -> AsyncGenerator[Output, None]:
        if self._input.headerless and 0 < len(data) <= _INLINE_BYTES:
            outputs, missing_end = self._step(event, data)
        else:
            loop = asyncio.get_running_loop()
            outputs, missing_end = await loop.run_in_executor(DECODING, self._step, event, data)
        for output in outputs:
            yield output
        if missing_end:
            raise CutOffError(missing_end)

    def _step(self, event: ToDecoder, data: bytes) -> tuple[list[Output], str | None]:
        self._source.append(data)
        self._source.ended = event is ToDecoder.END
        outputs, missing_end = [], None
        try:
            while block := next(self._blocks, None):
                outputs += self._pipeline.add(block)
        except CutOffError as error:
            missing_end = error.detail
        return outputs + self._pipeline.take(drain=event is not ToDecoder.BYTES), missing_end


async def decode_file(
    data: WholeFile, format: AudioFormat, order: Order, room: Room = nullcontext
) -> Blocks:
    with Input(format, order, room=room) as input:
        async with aclosing(input.read(data)) as blocks:
            async for block in blocks:
                yield block


async def is_longer(
    data: WholeFile,
    format: AudioFormat,
    seconds: float,
    track: int | None = None,
    room: Room = nullcontext,
) -> bool:
    """Whether a whole file passes a length. It is decoded, since headers may say nothing or lie."""
    order = Order(INPUT_RATES_HZ[0], track=track, measure_to_s=seconds)
    with Input(format, order, room=room) as input, suppress(CutOffError):
        try:
            await anext(input.read(data), None)  # it gives no block
        except CallError as error:
            if error.reason is not Reason.LIMIT_EXCEEDED:
                raise
            return True
    return False
