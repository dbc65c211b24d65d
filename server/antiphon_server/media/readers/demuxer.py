"""The containers that FFmpeg takes apart: Ogg, WebM, M4A, AIFF and compressed WAV."""

import ctypes
import io
import threading
from collections.abc import Callable, Generator
from enum import Enum, auto
from queue import SimpleQueue
from typing import Literal

import av

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.readers.source import (
    Block,
    Reader,
    Source,
    Waiting,
    corrupt,
    cut_off,
    to_block,
)

# The demuxer is always named, never probed for, so no playlist format is ever opened.
Format = Literal["ogg", "matroska", "mov", "aiff", "wav"]
Check = Callable[[Source], Waiting[None]]

# The only decoders that input can reach. Above all, no video decoder runs.
_CODECS = (
    *("opus", "vorbis", "flac", "aac", "alac", "mp3float", "amrnb", "amrwb"),
    *("gsm", "gsm_ms", "adpcm_ms", "adpcm_ima_wav", "adpcm_ima_qt", "g722", "g726"),
    *("pcm_mulaw", "pcm_alaw", "pcm_s8", "pcm_u8"),
    *(f"pcm_{kind}{end}" for kind in ("s16", "s24", "s32", "f32", "f64") for end in ("le", "be")),
)
_OPTIONS = {
    "protocol_whitelist": "none",
    "codec_whitelist": ",".join(_CODECS),
    "max_streams": "32",
    # The least that FFmpeg allows: it would otherwise study seconds of audio before giving any.
    "probesize": "32",
    "analyzeduration": "1",
}
_READ_BYTES = 32 * 1024  # FFmpeg's own buffer size
_BLOCKS_PER_TURN = 32  # of about 20 ms each; a turn costs two thread switches

# A file can hide a table from any check of its outline, so no one allocation of FFmpeg's may pass
# this. It holds the index of 30 hours of AAC. PyAV has no call for it.
_MAX_ALLOCATION_BYTES = 128 * 1024 * 1024
ctypes.CDLL(av._core.__file__).av_max_alloc(ctypes.c_size_t(_MAX_ALLOCATION_BYTES))


def read_whole(source: Source, format: Format, check: Check) -> Reader:
    """Reads an input that is all there, and so can be read in any order."""
    data = source.look(len(source))
    for _ in check(source):
        raise AssertionError("a source that has ended never waits")
    yield from _decode(io.BytesIO(data), format)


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
        self._unread = b""
        self._stopped = False
        self._at_end = False

    def blocks(self, source: Source, format: Format, check: Check) -> Reader:
        threading.Thread(target=self._run, args=[format], name="demuxer", daemon=True).start()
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
                    self._to_thread.put(b"")
            # A demuxer stops at the last sample that it knows of. Whatever follows is checked too.
            while not copy.ended and not self._stopped:
                copy.ended = not (yield from source.wait())
                copy.append(source.take(_READ_BYTES))
                next(checking, None)
        finally:
            self.stop()

    def stop(self) -> None:
        """Ends the thread, without waiting for it. Safe from any thread, at any time."""
        self._to_thread.put(None)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        """FFmpeg's read, on the thread."""
        if not self._unread and not self._at_end:
            self._hand_over_blocks()
            self._unread = self._ask(_Signal.STARVED)
            self._at_end = not self._unread
        data, self._unread = self._unread[:size], self._unread[size:]
        return data

    def _run(self, format: Format) -> None:
        try:
            for block in _decode(self, format):
                self._blocks.append(block)
                if len(self._blocks) == _BLOCKS_PER_TURN:
                    self._hand_over_blocks()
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


def _decode(file: io.IOBase, format: Format) -> Generator[Block, None, None]:
    with av.open(
        file, "r", format=format, container_options=_OPTIONS, metadata_errors="ignore"
    ) as container:
        if not container.streams.audio:
            raise CallError(Reason.INVALID_AUDIO, "the file has no audio track; send one that has")
        stream = container.streams.audio[0]
        codec = stream.codec_context
        if codec is None or codec.name not in _CODECS:
            raise CallError(
                Reason.INVALID_AUDIO,
                f"the audio's codec ({codec.name if codec else 'unknown'}) is not supported; "
                "convert it to Opus, FLAC, MP3, AAC or PCM",
            )
        codec.thread_count = 1
        codec.options = {"err_detect": "crccheck+explode"} if codec.name == "flac" else {}
        empty = True
        for packet in container.demux(stream):
            empty &= not packet.size
            if packet.is_corrupt and format == "mov":
                raise cut_off("the M4A file ends before audio that its index lists")
            for frame in codec.decode(packet):
                yield to_block(frame)
        if empty and stream.frames and format == "mov":
            raise corrupt("its M4A index counts audio but leads to none")
