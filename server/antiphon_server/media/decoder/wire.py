"""What the coordinator and a decoder say to each other, on a socket that keeps messages apart.

A message is a byte that says what it is, and a body. The decoder asks for each piece of its input,
so the coordinator never waits to write, and the decoder never runs far ahead of its call.
"""

import json
from enum import IntEnum, auto
from typing import Any

PIECE_BYTES = 64 * 1024
"""The most input or audio in a message. A socket's default buffer holds three."""
MESSAGE_BYTES = PIECE_BYTES + 8


class ToDecoder(IntEnum):
    ORDER = auto()
    """The first message, as JSON: the `Order`, whether MP3 was declared, and a file's size."""
    BYTES = auto()
    """A stream's events, of which each waits for `MORE` after the last. It also answers `PIECE`."""
    FLUSH = auto()
    END = auto()


class FromDecoder(IntEnum):
    """The bodies are JSON, except for audio."""

    STARTED = auto()
    """Its process id."""
    MORE = auto()
    """It has given all the audio that a stream's bytes so far hold."""
    PIECE = auto()
    """It wants the piece of a whole file that has this number."""
    AUDIO = auto()
    """The number of channels in four bytes, and then float32 frames."""
    NOTICE = auto()
    SKIP = auto()
    DONE = auto()
    CUT_OFF = auto()
    FAILED = auto()
    """A reason's name, and a message."""
    DIED = auto()
    """From the fork server: the decoder's exit code, or null if it was killed for memory."""


def message(kind: ToDecoder | FromDecoder, body: Any = None) -> bytes:
    return bytes([kind]) + (body if isinstance(body, bytes) else json.dumps(body).encode())
