"""Final transcripts as SubRip or WebVTT."""

import html
import re
from collections.abc import Iterable

from antiphon.v1.recognition_pb2 import Transcript
from antiphon_client.transcripts.cues import Cue, cues
from antiphon_client.transcripts.text import clock

# SubRip has no way to escape what players take for a cue's times, an HTML tag or an ASS code.
_SRT_MARKUP = re.compile(r"-->|<(?=[/!?A-Za-z]|[^<]*>)|\{|\\(?=[Nnh])")
_LOOK_ALIKES = {
    "-->": "\N{RIGHTWARDS ARROW}",
    "<": "\N{FULLWIDTH LESS-THAN SIGN}",
    "{": "\N{FULLWIDTH LEFT CURLY BRACKET}",
    "\\": "\N{FULLWIDTH REVERSE SOLIDUS}",
}


def srt(finals: Iterable[Transcript], name_channels: bool = False) -> str:
    return "".join(
        f"{number}\n{_times(cue, ',')}\n"
        f"{_SRT_MARKUP.sub(lambda markup: _LOOK_ALIKES[markup[0]], cue.text)}\n\n"
        for number, cue in enumerate(cues(finals, name_channels), 1)
    )


def vtt(finals: Iterable[Transcript], name_channels: bool = False) -> str:
    """A name is part of the text, since players don't show WebVTT's own voice tag."""
    return "WEBVTT\n\n" + "".join(
        f"{_times(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n"
        for cue in cues(finals, name_channels)
    )


def _times(cue: Cue, separator: str) -> str:
    ends = round(cue.start_ms), round(cue.end_ms)
    return " --> ".join(f"{clock(time_ms)}{separator}{time_ms % 1000:03}" for time_ms in ends)
