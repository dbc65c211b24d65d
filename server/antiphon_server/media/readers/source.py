"""What readers share: their input, their output and their errors.

A reader is a generator, written as if the whole file were there. Where the bytes run out, the
source yields None through it, and its caller resumes it when more have come.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import av
import numpy as np
from numpy.typing import NDArray

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.formats import INPUT_RATES_HZ, MAX_INPUT_CHANNELS, Samples, clipped
from antiphon_server.media.stored import WholeFile

T = TypeVar("T")

ZERO_TAIL = "only zeros follow"
_LEAST_ZEROS = 16
_SCAN_BYTES = 32 * 1024


@dataclass(frozen=True)
class Block:
    samples: Samples  # (frames, channels)
    rate_hz: int
    skipped_s: float = 0.0  # time on the container's clock that is left out before this block


Waiting: TypeAlias = Generator[None, None, T]
Reader: TypeAlias = Generator[Block | None, None, None]
Notify: TypeAlias = Callable[[str], None]  # takes a notice for the caller


class CutOffError(CallError):
    """The input ends too soon. All the audio before that end has been given."""

    def __init__(self, detail: str) -> None:
        message = f"the audio is cut off: {detail}; send the whole file"
        super().__init__(Reason.INVALID_AUDIO, message)
        self.detail = detail


class NotPlainError(Exception):
    """The input is for a decoder. `header` stands for the bytes that have been read."""

    def __init__(self, header: bytes) -> None:
        self.header = header


class Source:
    """The bytes that have arrived and are still unread."""

    def __init__(self, whole: WholeFile | None = None) -> None:
        self.data = b"" if whole is None else whole
        self._at = 0
        self.position = 0  # bytes read since the start
        self.is_whole = self.ended = whole is not None

    def __len__(self) -> int:
        return len(self.data) - self._at

    def append(self, data: bytes) -> None:
        self.data = self.data[self._at :] + data
        self._at = 0

    def look(self, count: int, after: int = 0) -> bytes:
        """Up to `count` of the bytes that are here, left unread."""
        return self.data[self._at + after : self._at + after + count]

    def take(self, count: int) -> bytes:
        """Up to `count` of the bytes that are here."""
        data = self.look(count)
        self._advance(len(data))
        return data

    def wait(self, count: int = 1) -> Waiting[bool]:
        """Waits until `count` bytes are here. False if the input ends first."""
        while len(self) < count and not self.ended:
            yield None
        return len(self) >= count

    def peek(self, count: int) -> Waiting[bytes]:
        """The next `count` bytes, left unread; fewer only at the end of the input."""
        yield from self.wait(count)
        return self.look(count)

    def read(self, count: int, part: str) -> Waiting[bytes]:
        """Exactly `count` bytes. `part` names them, in case they never come."""
        if not (yield from self.wait(count)):
            raise CutOffError(f"it ends inside {part}")
        return self.take(count)

    def skip(self, count: int, part: str) -> Waiting[None]:
        if (yield from self.discard(count)) < count:
            raise CutOffError(f"it ends inside {part}")

    def discard(self, count: int) -> Waiting[int]:
        """Drops up to `count` bytes as they arrive, and returns how many there were."""
        left = count
        while left > 0 and (yield from self.wait()):
            step = min(left, len(self))
            self._advance(step)
            left -= step
        return count - left

    def damage(self, detail: str) -> Waiting[CallError]:
        """The error for damage that has just been read past.

        A recorder that dies often leaves zeros where its file was to go on, so if nothing else
        follows, that is a missing end.
        """
        zeros = 0
        while (yield from self.wait()):
            if (data := self.take(_SCAN_BYTES)).strip(b"\0"):
                return corrupt(detail)
            zeros += len(data)
        return CutOffError(ZERO_TAIL) if zeros >= _LEAST_ZEROS else corrupt(detail)

    def _advance(self, count: int) -> None:
        self._at += count
        self.position += count


def corrupt(detail: str) -> CallError:
    return CallError(
        Reason.INVALID_AUDIO, f"the audio is corrupt: {detail}; send an undamaged file"
    )


def choose_track(wanted: int | None, count: int, default: int = 0) -> int:
    if wanted is not None and not 0 <= wanted < count:
        has = "one audio track, 0" if count == 1 else f"{count} audio tracks, 0 to {count - 1}"
        raise CallError(
            Reason.INVALID_CONFIG,
            f"audio_track is {wanted}, but the file has {has}; name one, or leave it unset",
        )
    return default if wanted is None else wanted


def check_layout(rate_hz: int, channels: int) -> None:
    if rate_hz not in INPUT_RATES_HZ:
        raise CallError(
            Reason.INVALID_AUDIO,
            f"the audio's sample rate is {rate_hz} Hz; "
            f"resample it to between {INPUT_RATES_HZ[0]} and {INPUT_RATES_HZ[-1]} Hz",
        )
    if not 1 <= channels <= MAX_INPUT_CHANNELS:
        raise CallError(
            Reason.INVALID_AUDIO,
            f"the audio has {channels} channels; send from 1 to {MAX_INPUT_CHANNELS}",
        )


def open_decoder(name: str, extradata: bytes | None = None, **options: str) -> av.AudioCodecContext:
    codec = av.CodecContext.create(name, "r")
    assert isinstance(codec, av.AudioCodecContext)
    codec.extradata = extradata
    codec.thread_count = 1
    codec.options = options
    return codec


def to_block(frame: av.AudioFrame) -> Block:
    channels = frame.layout.nb_channels
    check_layout(frame.sample_rate, channels)
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(-1, channels)
    return Block(to_float(values), frame.sample_rate)


def to_float(values: NDArray[Any]) -> Samples:
    """Integers scaled so that their range is -1 to 1; floats held to that range."""
    if values.dtype.kind == "f":
        return clipped(values).astype(np.float32, copy=False)
    samples = values.astype(np.float32)
    samples *= 2.0 ** (1 - 8 * values.itemsize)
    if values.dtype.kind == "u":
        samples -= 1
    return samples
