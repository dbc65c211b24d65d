"""Chooses a reader from the declared format and the first bytes."""

import re
from functools import partial

import av

from antiphon.v1 import common_pb2 as pb
from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.errors import CallError, Reason
from antiphon_server.media.formats import G711_ENCODINGS, G711_RATE_HZ, encoding_name
from antiphon_server.media.readers import demuxer, flac, framing, mp3, mp4, wav
from antiphon_server.media.readers.pcm import PcmLayout, read_pcm
from antiphon_server.media.readers.source import Block, Reader, Source, corrupt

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
    rb"|(?P<MP3>ID3[\x02-\x04]\0.[\0-\x7f]{4})",
    re.DOTALL,
)


class Input:
    """One call's audio: `source` takes its bytes, and `next_block` gives its samples."""

    def __init__(self, format: AudioFormat, *, seekable: bool) -> None:
        self._format = format
        self._seekable = seekable
        self._demuxer = demuxer.StreamDemuxer()
        self.source = Source()
        self._reader = self._read()
        self.headerless = False  # known once the first bytes have been read

    def next_block(self) -> Block | None:
        """None if the bytes so far hold no more."""
        try:
            return next(self._reader, None)
        except av.FFmpegError as error:
            raise corrupt(f"the decoder reports {error.strerror!r}") from error

    def close(self) -> None:
        self._demuxer.stop()

    def _read(self) -> Reader:
        source = self.source
        start = yield from source.peek(_SIGNATURE_BYTES)
        if not start:
            return
        if wav.SIGNATURE.match(start):
            yield from wav.read_wav(source, partial(self._demux, "wav", framing.check_iff))
        elif self._format.encoding in _RAW_LAYOUTS:
            layout = self._raw_layout(start)
            self.headerless = True
            yield from read_pcm(source, layout)
        else:
            yield from self._read_container(tagged=start.startswith(b"ID3"))

    def _read_container(self, *, tagged: bool) -> Reader:
        """The bytes decide, whichever container was declared: browsers mislabel theirs."""
        source = self.source
        yield from mp3.skip_id3(source)
        match _container((yield from source.peek(_SIGNATURE_BYTES))):
            case "FLAC":
                yield from flac.read_flac(source)
            case "Ogg":
                yield from self._demux("ogg", framing.check_ogg)
            case "WebM":
                yield from self._demux("matroska", framing.check_webm)
            case "M4A":
                yield from self._demux("mov", partial(mp4.check_mp4, seekable=self._seekable))
            case "AIFF":
                yield from self._demux("aiff", framing.check_iff)
            case _:
                expected = tagged or self._format.encoding == pb.AUDIO_ENCODING_MP3
                if not (yield from (mp3.find_frame if expected else mp3.at_frame)(source)):
                    raise CallError(
                        Reason.INVALID_AUDIO,
                        "the audio doesn't start like a WAV, FLAC, MP3, Ogg, WebM, M4A or AIFF "
                        "file; if it is headerless, declare format.encoding (PCM_S16LE, "
                        "PCM_F32LE, MULAW or ALAW) and format.sample_rate_hz",
                    )
                yield from mp3.read_mp3(source)

    def _demux(self, format: demuxer.Format, check: demuxer.Check) -> Reader:
        if self._seekable:
            return demuxer.read_whole(self.source, format, check)
        return self._demuxer.blocks(self.source, format, check)

    def _raw_layout(self, start: bytes) -> PcmLayout:
        encoding = self._format.encoding
        if container := _container(start):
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
