"""Checks that a WebM or Matroska file is whole."""

from antiphon_server.media.readers.framing import MAX_HELD_BYTES
from antiphon_server.media.readers.source import CutOffError, Source, Waiting, corrupt

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675  # EBML element ids
_CLUSTER_START = _CLUSTER.to_bytes(4, "big")
# Ids of four bytes belong to the outer levels. These are the others that the walk can meet.
_INNER = {0xA3, 0xA0, 0xE7, 0xA7, 0xAB, 0xAF, 0x5854, 0xEC, 0xBF}


def check_webm(source: Source) -> Waiting[None]:
    """A live recording gives no size for its segment and clusters, but does for each block."""
    ends = {_SEGMENT: 0, _CLUSTER: 0}
    in_step = True  # lost bytes lead the walk to nonsense, which often claims to outlast the file
    while (yield from source.wait()):
        position = source.position
        element, id_bytes = yield from _read_number(source, max_bytes=4)
        coded, length = yield from _read_number(source, max_bytes=8)
        marker = 1 << 7 * length
        size = coded - marker
        in_step &= id_bytes == 4 or element in _INNER
        if element in ends:
            in_step &= position >= ends[element]
            ends[element] = 0 if size == marker - 1 else source.position + size  # all ones: unknown
            continue
        in_step &= not position < ends[_CLUSTER] < source.position + size
        if size > MAX_HELD_BYTES:
            raise corrupt(f"the WebM element at byte {position} claims {size} bytes")
        is_whole, held_a_cluster = yield from _pass_over(source, size)
        if not is_whole:
            if held_a_cluster or not in_step:
                raise corrupt(f"its WebM structure breaks by byte {position}")
            raise CutOffError("it ends inside a WebM block")
    if source.position < max(ends.values()):
        if not in_step:
            raise corrupt("part of a WebM cluster is missing")
        raise CutOffError("it ends inside a WebM cluster")


def _pass_over(source: Source, size: int) -> Waiting[tuple[bool, bool]]:
    """Whether that many bytes came and, if not, whether a cluster starts in those that did."""
    recent, held_a_cluster = b"", False
    while len(source) < size:
        if not (yield from source.wait()):
            return False, held_a_cluster
        if len(source) < size:
            size -= len(source)
            recent = recent[-3:] + source.take(len(source))
            held_a_cluster |= _CLUSTER_START in recent
    yield from source.discard(size)
    return True, False


def _read_number(source: Source, max_bytes: int) -> Waiting[tuple[int, int]]:
    """The number with its length marker still set, and its length in bytes."""
    first = yield from source.read(1, "a WebM block")
    length = 9 - first[0].bit_length()
    if length > max_bytes:
        raise (yield from source.damage(f"its WebM structure breaks at byte {source.position - 1}"))
    rest = yield from source.read(length - 1, "a WebM block")
    return int.from_bytes(first + rest, "big"), length
