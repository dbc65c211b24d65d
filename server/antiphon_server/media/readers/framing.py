"""Checks that a container is whole. FFmpeg's demuxers pass over damage and take any end for EOF.

Each check reads its own copy of the input, ahead of the demuxer, and looks only at the outline.
"""

import sys

from antiphon_server.errors import CallError, Reason
from antiphon_server.media import ogg
from antiphon_server.media.readers.source import Source, Waiting, corrupt

# A demuxer holds an index or a block whole. A day of AAC has an index of under 20 MiB.
MAX_HELD_BYTES = 64 * 1024 * 1024
_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675  # EBML element ids
_PLACEHOLDER_BYTES = 0x7F000000  # sizes from here up stand for "unknown" in AIFF and WAV


def check_ogg(source: Source) -> Waiting[None]:
    """Recorders often leave out the end-of-stream flag, so any whole page may be the last."""
    next_pages: dict[int, int] = {}  # by serial number
    while start := (yield from source.peek(len(ogg.MAGIC))):
        position = source.position
        if not ogg.MAGIC.startswith(start):
            if not next_pages and start.startswith(b"TAG"):
                yield from source.discard(128)  # an ID3v1 tag
                continue
            raise corrupt(f"an Ogg page should start at byte {position}")
        header = yield from source.read(ogg.PAGE_HEADER.size, "an Ogg page")
        _, flags, granule, serial, number, _, segments = ogg.PAGE_HEADER.unpack(header)
        lacing = yield from source.read(segments, "an Ogg page")
        page = header + lacing + (yield from source.read(sum(lacing), "an Ogg page"))
        if ogg.with_checksum(page) != page:
            raise corrupt(f"the Ogg page at byte {position} fails its checksum")
        if next_pages.pop(serial, number) != number and not flags & ogg.FIRST_PAGE:
            raise corrupt(f"an Ogg page is missing before byte {position}")
        # A listener who joins a broadcast gets its header pages, and then a jump.
        if granule and not flags & ogg.LAST_PAGE:
            next_pages[serial] = number + 1


def check_webm(source: Source) -> Waiting[None]:
    """A live recording gives no size for its segment and clusters, but does for each block."""
    end = 0
    while (yield from source.wait()):
        position = source.position
        element, _ = yield from _read_ebml_number(source, max_bytes=4)
        coded, length = yield from _read_ebml_number(source, max_bytes=8)
        marker = 1 << 7 * length
        size = coded - marker
        if element in (_SEGMENT, _CLUSTER):
            if size != marker - 1:  # all ones: unknown
                end = max(end, source.position + size)
        elif size > MAX_HELD_BYTES:
            raise corrupt(f"the WebM element at byte {position} claims {size} bytes")
        else:
            yield from source.skip(size, "a WebM block")
    yield from source.skip(end - source.position, "a WebM cluster")


def _read_ebml_number(source: Source, max_bytes: int) -> Waiting[tuple[int, int]]:
    """The number with its length marker still set, and its length in bytes."""
    first = yield from source.read(1, "a WebM block")
    length = 9 - first[0].bit_length()
    if length > max_bytes:
        raise corrupt(f"its WebM structure breaks at byte {source.position - 1}")
    rest = yield from source.read(length - 1, "a WebM block")
    return int.from_bytes(first + rest, "big"), length


def check_iff(source: Source) -> Waiting[None]:
    """AIFF and WAV start with the size of the rest."""
    header = yield from source.read(8, "the header")
    magic = header[:4]
    size = int.from_bytes(header[4:], "little" if magic == b"RIFF" else "big")
    if size < _PLACEHOLDER_BYTES:
        # Writers disagree on whether a last byte of padding is written, or counted.
        yield from source.skip(size - 1, "the length that its header gives")
        if magic in (yield from source.peek(2 + len(magic))):
            raise second_file("compressed WAV" if magic == b"RIFF" else "AIFF")
    yield from source.discard(sys.maxsize)


def second_file(kind: str) -> CallError:
    return CallError(
        Reason.INVALID_AUDIO,
        f"a second {kind} file follows the first; send each in a call of its own",
    )
