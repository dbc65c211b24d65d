"""Checks that a container is whole. FFmpeg's demuxers pass over damage and take any end for EOF.

Each check reads its own copy of the input, ahead of the demuxer, and looks only at the outline.
"""

import struct
import sys
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from antiphon_server.errors import CallError, Reason
from antiphon_server.media import ogg
from antiphon_server.media.readers.source import CutOffError, Source, Waiting, corrupt

Check: TypeAlias = Callable[[Source], Waiting[None]]


class Prelude(NamedTuple):
    header: bytes
    """What the demuxer is given in place of the bytes that have been read."""
    check: Check
    """For the rest."""


# No true header or block is this large, so a live stream need not wait to see that it is damaged.
MAX_HELD_BYTES = 64 * 1024 * 1024
_PLACEHOLDER_BYTES = 0x7F000000  # sizes from here up stand for "unknown" in AIFF and AU
_ASF_OBJECT = struct.Struct("<16sQ")  # a GUID and a size
# How the GUIDs of the data object and of the simple index end
_ASF_BODIES = tuple(map(bytes.fromhex, ("8e66cf11a6d900aa0062ce6c", "b1e5cf1189f400a0c90349cb")))
_ASF_EMPTY_DATA_BYTES = 50
_ASF_PACKET_START = b"\x82"  # the usual flags for error correction
# Editors leave a little padding after a file. Much more is audio that the header doesn't count.
MAX_STRAY_BYTES = 1024
TRAILERS = (b"ID3", b"id3 ", b"TAG", b"LIST")


def check_ogg(source: Source) -> Waiting[None]:
    """Recorders often leave out the end-of-stream flag, so any whole page may be the last."""
    next_pages: dict[int, int] = {}  # by serial number
    while start := (yield from source.peek(len(ogg.MAGIC))):
        position = source.position
        if not ogg.MAGIC.startswith(start):
            if not next_pages and start.startswith(b"TAG"):
                yield from source.discard(128)  # an ID3v1 tag
                continue
            source.take(len(start))
            raise (yield from source.damage(f"an Ogg page should start at byte {position}"))
        header = yield from source.read(ogg.PAGE_HEADER.size, "an Ogg page")
        _, flags, granule, serial, number, _, segments = ogg.PAGE_HEADER.unpack(header)
        lacing = yield from source.peek(segments)
        if not (yield from source.wait(size := segments + sum(lacing))):
            if ogg.MAGIC in source.look(size):
                raise corrupt(f"the Ogg page at byte {position} runs into the next")
            raise CutOffError("it ends inside an Ogg page")
        page = header + source.take(size)
        if ogg.with_checksum(page) != page:
            raise (yield from source.damage(f"the Ogg page at byte {position} fails its checksum"))
        if next_pages.pop(serial, number) != number and not flags & ogg.FIRST_PAGE:
            raise corrupt(f"an Ogg page is missing before byte {position}")
        # A listener who joins a broadcast gets its header pages, and then a jump.
        if granule and not flags & ogg.LAST_PAGE:
            next_pages[serial] = number + 1


def check_aiff(source: Source) -> Waiting[None]:
    _, size = struct.unpack(">4sI", (yield from source.read(8, "the header")))
    yield from check_rest(source, size if size < _PLACEHOLDER_BYTES else None, b"FORM", "AIFF")


def check_au(source: Source) -> Waiting[None]:
    _, offset, size = struct.unpack(">4sII", (yield from source.read(12, "the header")))
    rest = offset + size - 12 if size < _PLACEHOLDER_BYTES else None
    yield from check_rest(source, rest, b".snd", "AU")


def check_asf(source: Source) -> Waiting[None]:
    """A header object, a data object and perhaps indexes. A broadcast's data has no true size."""
    magic, size = _ASF_OBJECT.unpack((yield from source.read(_ASF_OBJECT.size, "the WMA header")))
    if size > MAX_HELD_BYTES:
        raise corrupt(f"its WMA header claims {size} bytes")
    yield from source.skip(size - _ASF_OBJECT.size, "the WMA header")
    while len(start := (yield from source.peek(_ASF_OBJECT.size))) == _ASF_OBJECT.size:
        name, size = _ASF_OBJECT.unpack(start)
        if name == magic:
            raise second_file("WMA")
        if name[4:] not in _ASF_BODIES or not _ASF_EMPTY_DATA_BYTES < size < 1 << 48:
            break
        if name[4:] == _ASF_BODIES[0]:
            yield from _check_asf_data(source, size)
        else:
            yield from source.skip(size, "the WMA index")
    yield from check_nothing(source)


def _check_asf_data(source: Source, size: int) -> Waiting[None]:
    """Its packets have one size and start alike, which tells lost bytes from a missing end."""
    count = int.from_bytes(
        (yield from source.read(_ASF_EMPTY_DATA_BYTES, "the WMA header"))[40:48], "little"
    )
    left = size - _ASF_EMPTY_DATA_BYTES
    packet_bytes = left // count if count and not left % count else left
    has_marks = (yield from source.peek(1)) == _ASF_PACKET_START
    for _ in range(left // packet_bytes):
        if has_marks and (yield from source.peek(1)) not in (_ASF_PACKET_START, b""):
            raise (yield from source.damage(f"a WMA packet should start at byte {source.position}"))
        yield from source.skip(packet_bytes, "the length that its WMA header gives")


def check_rest(
    source: Source, size: int | None, magic: bytes, kind: str, padded: bool = True
) -> Waiting[None]:
    """That the `size` bytes which a header has promised come, and no second file after them."""
    if size is not None:
        # Writers disagree on whether a last byte of padding is written, or counted.
        yield from source.skip(size - padded, "the length that its header gives")
        if magic in (yield from source.peek(2 + len(magic))):
            raise second_file(kind)
        source.take(padded)
        if (yield from samples_follow(source)) and any(source.look(MAX_STRAY_BYTES)):
            yield from check_nothing(source)
            raise CutOffError(f"its {kind} header counts only part of it, and the rest is not read")
    yield from check_nothing(source)


def samples_follow(source: Source) -> Waiting[bool]:
    """Whether there is much more, which doesn't start with the name of a chunk, tag or file."""
    start = (yield from source.peek(5)).removeprefix(b"\0")
    if start.startswith(TRAILERS) or start[:4].replace(b" ", b"").isalnum():
        return False
    return (yield from source.wait(MAX_STRAY_BYTES))


def check_nothing(source: Source) -> Waiting[None]:
    """For a bare run of frames, which has no outline. Its decoder finds any damage."""
    yield from source.discard(sys.maxsize)


def index_last(kind: str, remedy: str) -> CallError:
    return CallError(
        Reason.UNSTREAMABLE_AUDIO,
        f"this {kind} file can't be streamed, because its index comes after its audio; "
        f"send it whole to Recognize, or {remedy}",
    )


def second_file(kind: str) -> CallError:
    return CallError(
        Reason.INVALID_AUDIO,
        f"a second {kind} file follows the first; send each in a call of its own",
    )
