"""CAF input. FFmpeg reads it, but can pass over a chunk only by seeking, which a stream can't.

So it is given a header that has only the chunks which describe the audio.
"""

import struct
from functools import partial

from antiphon_server.media.readers.framing import Prelude, check_rest, index_last
from antiphon_server.media.readers.source import Source, Waiting, corrupt

_CHUNK = struct.Struct(">4sq")  # a name and a size; -1 is "to the end"
_NEEDED = (b"desc", b"kuki", b"pakt")  # the format, the codec's set-up, and the index
_MAX_NEEDED_BYTES = 16 * 1024 * 1024  # the index of a day of AAC is half of this
_PACKET_SIZES = slice(16, 24)  # in desc: bytes and samples, each 0 if only the index gives it


def read_prelude(source: Source) -> Waiting[Prelude]:
    header = yield from source.read(8, "the CAF header")
    chunks: dict[bytes, bytes] = {}
    while True:
        name, size = _CHUNK.unpack((yield from source.read(_CHUNK.size, "the CAF header")))
        if name == b"data":
            break
        if size < 0 or (name in _NEEDED and size > _MAX_NEEDED_BYTES):
            raise corrupt(f"a chunk of its CAF header claims {size} bytes")
        if name in _NEEDED:
            chunks[name] = yield from source.read(size, "the CAF header")
        else:
            yield from source.skip(size, "the CAF header")
    sizes = chunks[b"desc"][_PACKET_SIZES]
    if bytes(4) in (sizes[:4], sizes[4:]) and b"pakt" not in chunks and not source.is_whole:
        raise index_last("CAF", "convert it to FLAC")
    header += b"".join(_CHUNK.pack(kept, len(body)) + body for kept, body in chunks.items())
    check = partial(
        check_rest, size=size if size >= 0 else None, magic=b"caff", kind="CAF", padded=False
    )
    return Prelude(header + _CHUNK.pack(name, size), check)
