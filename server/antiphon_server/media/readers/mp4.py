"""Checks that an M4A file is whole."""

import struct
import sys

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.readers.framing import index_last, second_file
from antiphon_server.media.readers.source import CutOffError, Source, Waiting


def check_mp4(source: Source) -> Waiting[None]:
    """Walks the outermost boxes."""
    indexed = has_audio = False
    while (yield from source.wait()):
        start = source.position
        size, name = struct.unpack(">I4s", (yield from source.read(8, "an M4A box")))
        if size == 1:
            size = int.from_bytes((yield from source.read(8, "an M4A box")), "big")
        if name == b"mdat":
            if not indexed and not source.is_whole:
                raise index_last("M4A", "move the index first (ffmpeg -movflags +faststart)")
            has_audio = True
            if size == 0:  # it runs to the end of the file
                yield from source.discard(sys.maxsize)
                break
        elif name == b"moov":
            if indexed:
                raise second_file("M4A")
            indexed = True
        elif name == b"moof":
            has_audio = False  # until this fragment's own
        rest = start + size - source.position
        if rest < 0 or (yield from source.discard(rest)) < rest:
            # Where bytes were lost, any that follow are taken for a size and a name.
            if rest < 0 or not name.isalnum():
                raise (yield from source.damage(f"the M4A box at byte {start} claims {size} bytes"))
            if indexed:
                raise CutOffError("it ends inside an M4A box")
    if not indexed:
        raise CallError(
            Reason.INVALID_AUDIO,
            "the audio is cut off: the M4A file ends before its index, without which none of it "
            "can be read; send the whole file",
        )
    if not has_audio:
        raise CutOffError("the M4A file ends before audio that its index lists")
