"""The bytes of any input format to samples at a model's rate, off the event loop."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from fractions import Fraction
from typing import Self

from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.media.conversion import Converter
from antiphon_server.media.formats import Samples, check_input_format
from antiphon_server.media.readers.detection import Input

# One turn on a thread decodes about this much, and nothing more until it has been taken.
_BLOCK_SECONDS = 2
# Audio that is only measured is not kept, so a turn can cover more.
_MEASURED_SECONDS = 60
# Converting this many headerless bytes takes less time than handing them to a thread.
_INLINE_BYTES = 8192


class StreamDecoder:
    """Decodes bytes that are cut anywhere into (frames, channels) blocks at `rate_hz`.

    Run one of its generators at a time. After an error or a cancellation, it can only be closed.
    """

    _SEEKABLE = False

    def __init__(self, format: AudioFormat, *, rate_hz: int, separate_channels: bool) -> None:
        check_input_format(format)
        self._input = Input(format, seekable=self._SEEKABLE)
        self._converter = Converter(rate_hz, separate_channels=separate_channels)
        self._block_frames = 2 * _BLOCK_SECONDS * rate_hz

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._input.close()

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
        source.append(data)
        source.ended |= last
        more = True
        while more:
            if self._input.headerless and len(source) <= _INLINE_BYTES and not drain:
                samples, more = self._step(drain)
            else:
                samples, more = await asyncio.to_thread(self._step, drain)
            # One frame of a codec can be many seconds long.
            for start in range(0, len(samples), self._block_frames):
                yield samples[start : start + self._block_frames]

    def _step(self, drain: bool) -> tuple[Samples, bool]:
        """The next audio, and whether the bytes so far may hold more."""
        while block := self._input.next_block():
            self._converter.add(block)
            if self._converter.held_seconds >= _BLOCK_SECONDS:
                return self._converter.take(), True
        if drain:
            self._converter.drain()
        return self._converter.take(), False


class _FileDecoder(StreamDecoder):
    _SEEKABLE = True


async def decode_file(
    data: bytes, format: AudioFormat, *, rate_hz: int, separate_channels: bool
) -> AsyncGenerator[Samples, None]:
    """The blocks of a whole file, which unlike a stream may have its index last."""
    with _FileDecoder(format, rate_hz=rate_hz, separate_channels=separate_channels) as decoder:
        async with aclosing(decoder._decode(data, drain=True, last=True)) as blocks:
            async for block in blocks:
                yield block


async def is_longer(data: bytes, format: AudioFormat, seconds: float) -> bool:
    """Whether a whole file passes a length. It is decoded, since headers may say nothing or lie."""
    file = Input(format, seekable=True)
    file.source.append(data)
    file.source.ended = True

    def measure_some() -> Fraction:
        length_s = Fraction(0)
        while length_s < _MEASURED_SECONDS and (block := file.next_block()):
            length_s += Fraction(len(block.samples), block.rate_hz)
        return length_s

    total_s = Fraction(0)
    while total_s <= seconds and (length_s := await asyncio.to_thread(measure_some)):
        total_s += length_s
    return total_s > seconds
