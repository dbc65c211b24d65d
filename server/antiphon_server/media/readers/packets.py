"""Decodes the packets of one audio track, with the codecs that input may reach."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import av
import numpy as np

from antiphon_server.errors import CallError, Reason
from antiphon_server.media.readers.framing import second_file
from antiphon_server.media.readers.source import open_decoder

Packet: TypeAlias = "av.Packet[Any]"

# The only decoders that input can reach. Above all, no video decoder runs.
CODECS = (
    *("opus", "vorbis", "flac", "aac", "aac_latm", "alac", "mp2", "mp3float", "ac3", "eac3"),
    *("wmav1", "wmav2", "wmapro", "wmavoice", "wmalossless", "amrnb", "amrwb"),
    *("gsm", "gsm_ms", "adpcm_ms", "adpcm_ima_wav", "adpcm_ima_qt", "g722", "g726", "g726le"),
    *("pcm_mulaw", "pcm_alaw", "pcm_s8", "pcm_u8", "pcm_bluray"),
    *(f"pcm_{kind}{end}" for kind in ("s16", "s24", "s32", "f32", "f64") for end in ("le", "be")),
)
_CHECKSUMMED = ("flac", "ac3", "eac3")
_GSM_BLOCK_BYTES = 65
# The rate, and the types of frame that stand for a pause: comfort noise, a lost frame or no data.
_AMR = {"amrnb": (8000, (8, 9, 10, 11, 15)), "amrwb": (16_000, (9, 14, 15))}
_AMR_FRAMES_PER_SECOND = 50


class PacketDecoder:
    def __init__(self, stream: av.AudioStream) -> None:
        codec = stream.codec_context
        if codec is None or codec.name not in CODECS:
            raise CallError(
                Reason.INVALID_AUDIO,
                f"the audio's codec ({codec.name if codec else 'unknown'}) is not supported; "
                "convert it to Opus, FLAC, MP3, AAC or PCM",
            )
        codec.thread_count = 1
        if codec.name in _CHECKSUMMED:
            codec.options = {"err_detect": "crccheck+explode"}
        self._codec = codec

    def decode(self, packet: Packet) -> Iterator[av.AudioFrame]:
        name = self._codec.name
        if name in _AMR:
            yield from self._decode_amr(packet)
        elif name == "gsm_ms" and packet.size % _GSM_BLOCK_BYTES == 1:
            # SoX counts the byte that pads an odd number of blocks as audio.
            if blocks := bytes(packet)[:-1]:
                yield from self._codec.decode(av.Packet(blocks))
        else:
            yield from self._codec.decode(packet)

    def finish(self) -> list[av.AudioFrame]:
        return self._codec.decode(None)

    def _decode_amr(self, packet: Packet) -> Iterator[av.AudioFrame]:
        """FFmpeg's decoders refuse the frames that a phone sends in a pause (DTX)."""
        if bytes(packet).startswith(b"#!AMR"):
            raise second_file("AMR")
        rate_hz, pauses = _AMR[self._codec.name]
        splitter = open_decoder(self._codec.name)  # a 3GP packet may hold several frames
        splitter.layout = "mono"
        pts = packet.pts
        for part in splitter.parse(bytes(packet)) + splitter.parse(None):
            if bytes(part)[0] >> 3 & 15 in pauses:
                silence = np.zeros((1, rate_hz // _AMR_FRAMES_PER_SECOND), np.float32)
                frames = [av.AudioFrame.from_ndarray(silence, "flt", "mono")]
                frames[0].sample_rate = rate_hz
            else:
                frames = self._codec.decode(part)
            for frame in frames:
                frame.pts, pts = pts, None
                yield frame
