"""Checks that an M4A file is whole, and that its index is no dearer than its audio."""

import struct
import sys

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.readers.framing import MAX_HELD_BYTES, index_last, second_file
from antiphon_server.media.readers.source import Source, Waiting, corrupt, cut_off

_PARENTS = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"moof", b"traf")
# A compressed index, and one under a name that only FFmpeg knows. Neither can be checked.
_HIDDEN_INDEXES = (b"cmov", b"hoov")
# Where the count of packets ends in each table. FFmpeg spends 35 bytes on every packet claimed,
# and a table of equal packets can claim any number. A million is over five hours of AAC.
_PACKET_COUNT_ENDS = {b"stsz": 12, b"stz2": 12, b"trun": 8}
_MAX_UNLISTED_PACKETS = 1_000_000


def check_mp4(source: Source, *, seekable: bool) -> Waiting[None]:
    """Walks the boxes, and goes into those that lead to the tables of packets."""
    end, packets = 0, _PacketCount()
    indexed = has_audio = False
    while (yield from source.wait()):
        start = source.position
        size, name = struct.unpack(">I4s", (yield from source.read(8, "an M4A box")))
        if size == 1:
            size = int.from_bytes((yield from source.read(8, "an M4A box")), "big")
        if name == b"mdat":
            if not indexed and not seekable:
                raise index_last("M4A", "move the index first (ffmpeg -movflags +faststart)")
            has_audio = True
            if size == 0:  # it runs to the end of the file
                yield from source.discard(sys.maxsize)
                break
        if size < source.position - start or (name in _PARENTS and size > MAX_HELD_BYTES):
            raise corrupt(f"the M4A box at byte {start} claims {size} bytes")
        if name == b"moov":
            if indexed:
                raise second_file("M4A")
            indexed = True
        elif name == b"moof":
            has_audio = False  # until this fragment's own
        elif name in _HIDDEN_INDEXES:
            raise CallError(
                Reason.INVALID_AUDIO,
                "this M4A file's index is compressed or misnamed; rewrite it (ffmpeg -c copy)",
            )
        yield from packets.look_at(name, source, start + size)
        if name in _PARENTS:
            end = max(end, start + size)
        else:
            yield from source.skip(start + size - source.position, "an M4A box")
    if source.position < end or not (indexed and has_audio):
        raise cut_off("the M4A file ends before its index or its audio")


class _PacketCount:
    def __init__(self) -> None:
        self._claimed = 0
        self._is_sound = self._is_pcm = False

    def look_at(self, name: bytes, source: Source, box_end: int) -> Waiting[None]:
        """Take note of a box whose header has been read."""
        if name == b"trak":
            self._is_sound = self._is_pcm = False
        elif name == b"hdlr":
            self._is_sound |= (yield from source.peek(12))[8:] == b"soun"
        elif name == b"stts":
            # One run of packets that each last a sample. FFmpeg indexes those by the chunk.
            fields = yield from source.peek(16)
            self._is_pcm = self._is_sound and fields[4:8] == fields[12:] == (1).to_bytes(4, "big")
        elif name in _PACKET_COUNT_ENDS and not (self._is_pcm and name == b"stsz"):
            fields = yield from source.peek(_PACKET_COUNT_ENDS[name])
            self._claimed += int.from_bytes(fields[-4:], "big")
            if self._claimed > box_end + _MAX_UNLISTED_PACKETS:
                raise corrupt(f"its M4A index claims {self._claimed} packets in {box_end} bytes")
