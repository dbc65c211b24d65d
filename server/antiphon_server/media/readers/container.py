"""Takes a container apart with FFmpeg: chooses a track, and gives its audio on the file's clock."""

import io
import math
from collections.abc import Iterator
from itertools import takewhile

import av
from av.container import InputContainer
from av.stream import Disposition

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.readers import transport
from antiphon_server.media.readers.gaps import GapFiller
from antiphon_server.media.readers.kinds import Demuxer
from antiphon_server.media.readers.packets import CODECS, Packet, PacketDecoder
from antiphon_server.media.readers.source import (
    ZERO_TAIL,
    Block,
    CutOffError,
    Notify,
    choose_track,
    corrupt,
    to_block,
)
from antiphon_server.media.readers.trailers import TaggedFile

_OPTIONS = {
    "protocol_whitelist": "none",
    "codec_whitelist": ",".join(CODECS),
    "max_streams": "32",
    # The least that FFmpeg allows: it would otherwise study seconds of audio before giving any.
    "probesize": "32",
    "analyzeduration": "1",
}
# A file of sound alone that starts later than this was cut from something longer.
_LATEST_START_S = 60
_MOST_PACKETS_BEFORE_PICTURE = 1000  # about 20 s
_MOST_BYTES_BEFORE_PICTURE = 1024 * 1024


def read_container(
    file: io.RawIOBase, demuxer: Demuxer, track: int | None, notify: Notify
) -> Iterator[Block]:
    broadcast = transport.TransportFile(file) if demuxer.broadcast else None
    options = _OPTIONS | transport.OPTIONS if broadcast else _OPTIONS
    tagged = TaggedFile(file) if demuxer.tagged else None
    opened = broadcast or tagged or file
    with av.open(
        opened, "r", format=demuxer.name, container_options=options, metadata_errors="ignore"
    ) as container:
        stream = _choose(container, track, notify)
        reader = _TrackReader(container, demuxer, stream, notify)
        # PyAV ends with an empty packet for each track, and fails on one that appeared late.
        packets: Iterator[Packet] = takewhile(
            lambda p: p.size or p.pts is not None, container.demux()
        )
        if tagged:
            packets = _until_tags(packets, tagged)
        is_film = demuxer.indexed and _pictures(container)
        for packet in _picture_first(packets) if is_film else packets:
            if broadcast:
                broadcast.saw_packet(packet.pos)
            yield from reader.take(packet)
        yield from reader.finish()
        if broadcast:
            broadcast.check_end(notify)


def _until_tags(packets: Iterator[Packet], file: TaggedFile) -> Iterator[Packet]:
    try:
        for packet in packets:
            file.saw_packet(packet.pos, packet.size)
            yield packet
    except av.InvalidDataError:
        if file.only_tags_remain():
            return
        if file.only_zeros_remain():
            raise CutOffError(ZERO_TAIL) from None
        raise


def _pictures(container: InputContainer) -> list[av.VideoStream]:
    """The video tracks, less any cover art."""
    return [v for v in container.streams.video if Disposition.attached_pic not in v.disposition]


def _picture_first(packets: Iterator[Packet]) -> Iterator[Packet]:
    """The first picture may set time 0, but an MP4 fragment can put all of its sound before it."""
    held: list[Packet] = []
    held_bytes = 0
    for packet in packets:
        if packet.stream.type == "video":
            yield packet
            break
        held.append(packet)
        held_bytes += packet.size
        if len(held) == _MOST_PACKETS_BEFORE_PICTURE or held_bytes > _MOST_BYTES_BEFORE_PICTURE:
            break
    yield from held
    held.clear()
    yield from packets


def _choose(container: InputContainer, track: int | None, notify: Notify) -> av.AudioStream:
    tracks = container.streams.audio
    if not tracks:
        raise CallError(Reason.INVALID_AUDIO, "the file has no audio track; send one that has")
    default = next((n for n, t in enumerate(tracks) if t.disposition & Disposition.default), 0)
    chosen = choose_track(track, len(tracks), default)
    if track is None and len(tracks) > 1:
        notify(
            f"the file has {len(tracks)} audio tracks, 0 to {len(tracks) - 1}, and only track "
            f"{chosen} was read; audio_track (--track) chooses another"
        )
    return tracks[chosen]


class _TrackReader:
    def __init__(
        self, container: InputContainer, demuxer: Demuxer, stream: av.AudioStream, notify: Notify
    ) -> None:
        self._demuxer = demuxer
        self._stream = stream
        self._notify = notify
        self._decoder = PacketDecoder(stream)
        played = [*container.streams.audio, *_pictures(container)]
        self._played = {each.index for each in played}
        # Only a finished file says how long it is. A capture's clock starts at any value.
        finished = (
            stream.frames if demuxer.indexed else demuxer.states_duration and container.duration
        )
        self._starts_at_zero = bool(finished) and len(played) == 1
        self._earliest_s = math.inf  # of any track, until the audio begins
        self._filler: GapFiller | None = None
        self._last_packet_bytes = 0
        self._has_audio = self._is_damaged = self._ends_short = self._zeros_follow = False
        self._failure: av.FFmpegError | None = None

    def take(self, packet: Packet) -> Iterator[Block]:
        played = packet.stream_index in self._played and not packet.is_discard
        if not self._filler and played and packet.pts is not None:
            self._earliest_s = min(self._earliest_s, float(packet.pts * packet.time_base))
        if packet.stream_index != self._stream.index or not packet.size:
            return
        if self._failure:
            self._zeros_follow = not bytes(packet).strip(b"\0")
            if self._zeros_follow:
                return
            raise corrupt(f"the frame before byte {packet.pos} can't be decoded")
        self._ends_short = self._demuxer.even_frames and packet.size < self._last_packet_bytes - 2
        self._last_packet_bytes = packet.size
        if packet.is_corrupt and self._demuxer.indexed:
            raise CutOffError("the M4A file ends before audio that its index lists")
        try:
            for frame in self._decoder.decode(packet):
                yield from self._place(frame)
        except av.error.MemoryError:
            raise
        except av.FFmpegError as error:
            if self._demuxer.broadcast:
                self._note_damage()
            else:
                self._failure = error  # whether another frame follows will tell why
        if packet.is_corrupt and self._demuxer.broadcast:
            self._note_damage()

    def finish(self) -> Iterator[Block]:
        for frame in self._decoder.finish():
            yield from self._place(frame)
        if self._demuxer.indexed and self._stream.frames and not self._last_packet_bytes:
            raise corrupt("its M4A index counts audio but leads to none")
        if self._ends_short or (self._failure and self._demuxer.frames_only):
            raise CutOffError("its last frame is incomplete or damaged")
        if self._zeros_follow:
            raise CutOffError(ZERO_TAIL)
        if self._failure:
            raise self._failure
        if self._demuxer.broadcast and not self._has_audio:
            raise corrupt(
                "its transport stream lists an audio track, but none of it can be decoded"
            )

    def _note_damage(self) -> None:
        """A broadcast is made to be played through losses, and a capture may end anywhere."""
        if not self._is_damaged:
            self._is_damaged = True
            self._notify("parts of the transport stream are lost or damaged; words may be missing")

    def _place(self, frame: av.AudioFrame) -> Iterator[Block]:
        self._has_audio = True
        timestamp_s = None
        if self._demuxer.timed and frame.pts is not None and self._stream.time_base:
            timestamp_s = float(frame.pts * self._stream.time_base)
            if not self._filler:
                origin_s = min(self._earliest_s, timestamp_s)
                if self._starts_at_zero and origin_s <= _LATEST_START_S:
                    origin_s = 0
                self._filler = GapFiller(origin_s, self._notify)
        block = to_block(frame)
        yield from self._filler.place(block, timestamp_s) if self._filler else [block]
