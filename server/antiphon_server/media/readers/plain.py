"""Input whose bytes are its samples: PCM and G.711, headerless or in WAV. It needs no FFmpeg."""

from functools import partial

from antiphon.v1 import common_pb2 as pb
from antiphon.v1.common_pb2 import AudioFormat
from antiphon_server.errors import CallError, Reason
from antiphon_server.media.formats import G711_ENCODINGS, G711_RATE_HZ, encoding_name
from antiphon_server.media.readers import bare, kinds, wav
from antiphon_server.media.readers.pcm import PcmLayout, read_pcm
from antiphon_server.media.readers.source import Notify, NotPlainError, Reader, Source, choose_track

_RAW_LAYOUTS = {
    pb.AUDIO_ENCODING_PCM_S16LE: partial(PcmLayout, "i", 2),
    pb.AUDIO_ENCODING_PCM_F32LE: partial(PcmLayout, "f", 4),
    pb.AUDIO_ENCODING_MULAW: partial(PcmLayout, "pcm_mulaw", 1),
    pb.AUDIO_ENCODING_ALAW: partial(PcmLayout, "pcm_alaw", 1),
}


class PlainInput:
    """Its `blocks` raise `NotPlainError`, before any audio, if the input is of another kind."""

    def __init__(self, format: AudioFormat, track: int | None) -> None:
        self._format = format
        self._track = track
        self.headerless = False  # known once the first bytes have been read

    def blocks(self, source: Source, notify: Notify) -> Reader:
        start = yield from source.peek(kinds.SIGNATURE_BYTES)
        if not start:
            return
        if wav.SIGNATURE.match(start):
            choose_track(self._track, 1)
            yield from wav.read_wav(source, notify)
        elif self._format.encoding in _RAW_LAYOUTS:
            layout = self._raw_layout(source.look(bare.TELLING_BYTES))
            choose_track(self._track, 1)
            self.headerless = True
            yield from read_pcm(source, layout)
        else:
            raise NotPlainError(b"")

    def _raw_layout(self, start: bytes) -> PcmLayout:
        encoding = self._format.encoding
        if kind := kinds.by_signature(start) or kinds.by_content(start):
            raise CallError(
                Reason.INVALID_AUDIO,
                f"format.encoding is {encoding_name(encoding)}, but the audio is in a container "
                f"({kind.name}); leave format.encoding unset",
            )
        rate_hz = self._format.sample_rate_hz or (G711_RATE_HZ if encoding in G711_ENCODINGS else 0)
        if not rate_hz:
            raise CallError(
                Reason.INVALID_CONFIG,
                f"format.sample_rate_hz is unset, and headerless {encoding_name(encoding)} audio "
                "doesn't state its rate; set it to the rate of the recording",
            )
        return _RAW_LAYOUTS[encoding](rate_hz, self._format.channels or 1)
