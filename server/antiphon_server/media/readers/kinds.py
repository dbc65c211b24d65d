"""Every kind of file that is read, and all that differs between them."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from antiphon_server.media.readers import bare, caf, flac, framing, mp3, mp4, wav, webm
from antiphon_server.media.readers.source import Reader, Source, Waiting

SIGNATURE_BYTES = 12


@dataclass(frozen=True)
class Demuxer:
    """How one of FFmpeg's demuxers is used."""

    name: str
    """It is always named and never probed for, so no playlist is ever opened."""
    check: framing.Check = framing.check_nothing
    """Finds the damage, and the missing end, that the demuxer would pass over."""
    prelude: Callable[[Source], Waiting[framing.Prelude]] | None = None
    """Reads the header, where the demuxer needs a plainer one. It gives the check too."""
    timed: bool = False
    """Its packets have times. Otherwise a time is a count of samples."""
    states_duration: bool = False
    """A file that was finished says how long it is, and a live one doesn't."""
    indexed: bool = False
    """A table lists the packets, and the tracks may come in long runs."""
    frames_only: bool = False
    """It has no outline, so only a last frame that fails shows that it is cut off."""
    even_frames: bool = False
    """Its frames have one size, give or take a word, and its decoder would hide a short one."""
    tagged: bool = False
    """Tags may close it, which the demuxer takes for damage."""
    broadcast: bool = False
    """It is made to be played through losses, and may begin and end anywhere."""


@dataclass(frozen=True)
class Kind:
    name: str
    reader: Demuxer | Callable[[Source], Reader]
    signature: bytes | None = None
    """A pattern for its first bytes, long enough that raw samples won't match it by chance."""
    opens: Callable[[bytes], bool] | None = None
    """For a kind with no file header: whether these first bytes are surely of it."""


MP3 = Kind("MP3", mp3.read_mp3, rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}")
KINDS = (
    Kind("WAV", Demuxer("wav", prelude=wav.read_prelude), wav.SIGNATURE.pattern),
    Kind("FLAC", flac.read_flac, rb"fLaC[\0\x80]\0\0\x22"),
    MP3,
    Kind("Ogg", Demuxer("ogg", framing.check_ogg, timed=True), rb"OggS\0\x02"),
    Kind(
        "WebM",
        Demuxer("matroska", webm.check_webm, timed=True, states_duration=True),
        rb"\x1a\x45\xdf\xa3",
    ),
    Kind("M4A", Demuxer("mov", mp4.check_mp4, timed=True, indexed=True), rb"\0\0..ftyp"),
    Kind("AIFF", Demuxer("aiff", framing.check_aiff), rb"FORM....AIF[FC]"),
    Kind("AMR", Demuxer("amr", frames_only=True), rb"#!AMR(-WB)?\n"),
    Kind(
        "WMA", Demuxer("asf", framing.check_asf, timed=True), rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11"
    ),
    Kind("CAF", Demuxer("caf", prelude=caf.read_prelude), rb"caff\0\x01\0\0desc"),
    Kind("AU", Demuxer("au", framing.check_au), rb"\.snd\0\0.."),
    Kind("ADTS AAC", Demuxer("aac", frames_only=True, tagged=True), opens=bare.is_adts),
    Kind("AC-3", Demuxer("ac3", frames_only=True, even_frames=True), opens=bare.is_ac3),
    Kind("MPEG-TS", Demuxer("mpegts", timed=True, broadcast=True), opens=bare.is_transport_stream),
)


def by_signature(start: bytes) -> Kind | None:
    return next((k for k in KINDS if k.signature and re.match(k.signature, start, re.DOTALL)), None)


def by_content(start: bytes) -> Kind | None:
    return next((kind for kind in KINDS if kind.opens and kind.opens(start)), None)
