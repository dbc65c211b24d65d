"""Reading the user's files, and writing results whole or not at all."""

import codecs
import io
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import BinaryIO

from antiphon_client import AudioEncoding
from antiphon_client.cli.terminal import CommandError

STANDARD_STREAM = Path("-")


class Encoding(StrEnum):
    WAV = "wav"
    FLAC = "flac"
    MP3 = "mp3"
    OGG_OPUS = "ogg_opus"
    AAC = "aac"
    PCM_S16LE = "pcm_s16le"
    PCM_F32LE = "pcm_f32le"
    MULAW = "mulaw"
    ALAW = "alaw"

    @property
    def number(self) -> AudioEncoding.ValueType:
        return AudioEncoding.Value(f"AUDIO_ENCODING_{self.name}")


EXTENSIONS = {
    ".wav": Encoding.WAV,
    ".flac": Encoding.FLAC,
    ".mp3": Encoding.MP3,
    ".ogg": Encoding.OGG_OPUS,
    ".opus": Encoding.OGG_OPUS,
    ".aac": Encoding.AAC,
    ".pcm": Encoding.PCM_S16LE,
    ".raw": Encoding.PCM_S16LE,
    ".f32": Encoding.PCM_F32LE,
    ".ulaw": Encoding.MULAW,
    ".mulaw": Encoding.MULAW,
    ".alaw": Encoding.ALAW,
}


def open_input(path: Path) -> io.FileIO:
    """Unbuffered, so that a read returns what has arrived, and a blocked one can't stall exit."""
    return io.FileIO(0, closefd=False) if path == STANDARD_STREAM else io.FileIO(path)


def read_text(path: Path) -> Iterator[str]:
    """A file's text as it arrives, from UTF-8, 16 or 32, with any line ending as a newline."""
    with open_input(path) as file:
        chunks = iter(partial(file.read, 64 * 1024), b"")
        first = next(chunks, b"")
        decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder(json.detect_encoding(first))(), translate=True
        )
        try:
            yield decoder.decode(first)
            yield from map(decoder.decode, chunks)
            yield decoder.decode(b"", final=True)
        except UnicodeDecodeError:
            name = "standard input" if path == STANDARD_STREAM else path
            raise CommandError(f"{name} is not UTF-8 or UTF-16 text; save it as UTF-8") from None


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """The file appears, or is replaced, only if the block succeeds. Pipes are written in place."""
    if path == STANDARD_STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
        return
    target = path.resolve()
    partial_path = target.with_name(f".antiphon-{os.urandom(4).hex()}.partial")
    try:
        file = partial_path.open("x+b")
    except OSError as error:
        raise CommandError(f"can't write {path}: {error.strerror}") from None
    try:
        with file:
            yield file
        if target.exists():
            shutil.copymode(target, partial_path)
        partial_path.replace(target)
    finally:
        partial_path.unlink(missing_ok=True)
