"""Chooses a reader from the declared format and the first bytes."""

import re
from functools import partial

import av

from antiphon.v1 import common_pb2 as pb
from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.errors import CallError, Reason
from antiphon_server.media.formats import G711_ENCODINGS, G711_RATE_HZ, encoding_name
from antiphon_server.media.readers import bare, caf, demuxer, flac, framing, mp3, mp4, wav
from antiphon_server.media.readers.container import read_container
from antiphon_server.media.readers.pcm import PcmLayout, read_pcm
from antiphon_server.media.readers.source import (
    Block,
    Notify,
    Reader,
    Source,
    choose_track,
    corrupt,
)

_RAW_LAYOUTS = {
    pb.AUDIO_ENCODING_PCM_S16LE: partial(PcmLayout, "i", 2),
    pb.AUDIO_ENCODING_PCM_F32LE: partial(PcmLayout, "f", 4),
    pb.AUDIO_ENCODING_MULAW: partial(PcmLayout, "pcm_mulaw", 1),
    pb.AUDIO_ENCODING_ALAW: partial(PcmLayout, "pcm_alaw", 1),
}
_SIGNATURE_BYTES = 12

# Each is long enough that raw samples won't match it by chance.
_SIGNATURES = re.compile(
    rb"(?P<FLAC>fLaC[\0\x80]\0\0\x22)"
    rb"|(?P<Ogg>OggS\0\x02)"
    rb"|(?P<WebM>\x1a\x45\xdf\xa3)"
    rb"|(?P<M4A>\0\0..ftyp)"
    rb"|(?P<AIFF>FORM....AIF[FC])"
    rb"|(?P<AMR>#!AMR(-WB)?\n)"
    rb"|(?P<WMA>\x30\x26\xb2\x75\x8e\x66\xcf\x11)"
    rb"|(?P<CAF>caff\0\x01\0\0desc)"
    rb"|(?P<AU>\.snd\0\0..)"
    rb"|(?P<MP3>ID3[\x02-\x04]\0.[\0-\x7f]{4})",
    re.DOTALL,
)
_DEMUXED: dict[str | None, tuple[framing.Format, framing.Check]] = {
    "Ogg": ("ogg", framing.check_ogg),
    "WebM": ("matroska", framing.check_webm),
    "AIFF": ("aiff", framing.check_aiff),
    "AMR": ("amr", framing.check_nothing),
    "WMA": ("asf", framing.check_asf),
    "AU": ("au", framing.check_au),
    "ADTS AAC": ("aac", framing.check_nothing),
    "AC-3": ("ac3", framing.check_nothing),
    "MPEG-TS": ("mpegts", framing.check_nothing),
}


class Input:
    """One call's audio: `source` takes its bytes, and `next_block` gives its samples."""

    def __init__(
        self, format: AudioFormat, *, seekable: bool, track: int | None, notify: Notify
    ) -> None:
        self._track = track
        self._notify = notify
        self._format = format
        self._seekable = seekable
        self.source = Source()
        self._reader = self._read()
        self.headerless = False  # known once the first bytes have been read

    def next_block(self) -> Block | None:
        """None if the bytes so far hold no more, or if the source has paused."""
        try:
            return next(self._reader, None)
        except av.FFmpegError as error:
            raise corrupt(f"the decoder reports {error.strerror!r}") from error

    def close(self) -> None:
        """Gives back all that it holds. No `next_block` may be running."""
        self._reader.close()
        self.source.clear()

    def _read(self) -> Reader:
        source = self.source
        start = yield from source.peek(_SIGNATURE_BYTES)
        if not start:
            return
        if wav.SIGNATURE.match(start):
            choose_track(self._track, 1)
            yield from wav.read_wav(source, self._demux)
        elif self._format.encoding in _RAW_LAYOUTS:
            layout = self._raw_layout(start)
            choose_track(self._track, 1)
            self.headerless = True
            yield from read_pcm(source, layout)
        else:
            yield from self._read_container(tagged=start.startswith(b"ID3"))

    def _read_container(self, *, tagged: bool) -> Reader:
        """The bytes decide, whichever container was declared: browsers mislabel theirs."""
        source = self.source
        yield from mp3.skip_id3(source)
        kind = _container((yield from source.peek(_SIGNATURE_BYTES)))
        if not kind:
            kind = "MP3" if (yield from mp3.at_frame(source)) else (yield from bare.detect(source))
        if kind in _DEMUXED:
            yield from self._demux(*_DEMUXED[kind])
        elif kind == "M4A":
            yield from self._demux("mov", partial(mp4.check_mp4, seekable=self._seekable))
        elif kind == "CAF":
            yield from caf.read_caf(source, self._demux, seekable=self._seekable)
        elif kind == "FLAC":
            choose_track(self._track, 1)
            yield from flac.read_flac(source)
        elif kind == "MP3" or (
            (tagged or self._format.encoding == pb.AUDIO_ENCODING_MP3)
            and (yield from mp3.find_frame(source))
        ):
            choose_track(self._track, 1)
            yield from mp3.read_mp3(source)
        else:
            raise CallError(
                Reason.INVALID_AUDIO,
                "the audio doesn't start like a WAV, FLAC, MP3, Ogg, WebM, M4A, AIFF, AMR, AAC, "
                "WMA, CAF, AU, MPEG-TS or AC-3 file; if it is headerless, declare format.encoding "
                "(PCM_S16LE, PCM_F32LE, MULAW or ALAW) and format.sample_rate_hz",
            )

    def _demux(self, format: framing.Format, check: framing.Check, header: bytes = b"") -> Reader:
        decode = partial(read_container, format=format, track=self._track, notify=self._notify)
        if self._seekable:
            return demuxer.read_whole(self.source, decode, check, header)
        return demuxer.StreamDemuxer().blocks(self.source, decode, check, header)

    def _raw_layout(self, start: bytes) -> PcmLayout:
        encoding = self._format.encoding
        if container := _container(start) or bare.kind_of(self.source.look(bare.TELLING_BYTES)):
            raise CallError(
                Reason.INVALID_AUDIO,
                f"format.encoding is {encoding_name(encoding)}, but the audio is in a container "
                f"({container}); leave format.encoding unset",
            )
        rate_hz = self._format.sample_rate_hz or (G711_RATE_HZ if encoding in G711_ENCODINGS else 0)
        if not rate_hz:
            raise CallError(
                Reason.INVALID_CONFIG,
                f"format.sample_rate_hz is unset, and headerless {encoding_name(encoding)} audio "
                "doesn't state its rate; set it to the rate of the recording",
            )
        return _RAW_LAYOUTS[encoding](rate_hz, self._format.channels or 1)


def _container(start: bytes) -> str | None:
    match = _SIGNATURES.match(start)
    return match.lastgroup if match else None
