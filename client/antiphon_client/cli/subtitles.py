"""Final transcripts as SubRip or WebVTT cues that are short enough to read."""

import html
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from rich.cells import cell_len

from antiphon_client import Transcript
from antiphon_client.cli.escaping import CONTROLS

# The limits that subtitling guides commonly set: two lines of 42 columns, for at most 7 s.
_COLUMNS = 42
_LINES = 2
_LONGEST_MS = 7000.0
_PUNCTUATION = tuple(".?!,;:。？！，、；：")
# SubRip has no way to escape what players take for a cue's times, an HTML tag or an ASS code.
_SRT_MARKUP = re.compile(r"-->|<(?=[/!?A-Za-z]|[^<]*>)|\{|\\(?=[Nnh])")
_LOOK_ALIKES = {
    "-->": "\N{RIGHTWARDS ARROW}",
    "<": "\N{FULLWIDTH LESS-THAN SIGN}",
    "{": "\N{FULLWIDTH LEFT CURLY BRACKET}",
    "\\": "\N{FULLWIDTH REVERSE SOLIDUS}",
}


@dataclass(frozen=True, order=True)
class Cue:
    start_ms: float
    end_ms: float
    text: str


def srt(finals: Iterable[Transcript], name_channels: bool = False) -> str:
    return "".join(
        f"{number}\n{_clock(cue.start_ms, ',')} --> {_clock(cue.end_ms, ',')}\n"
        f"{_SRT_MARKUP.sub(lambda markup: _LOOK_ALIKES[markup[0]], cue.text)}\n\n"
        for number, cue in enumerate(cues(finals, name_channels), 1)
    )


def vtt(finals: Iterable[Transcript], name_channels: bool = False) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_clock(cue.start_ms, '.')} --> {_clock(cue.end_ms, '.')}\n"
        f"{html.escape(cue.text, quote=False)}\n\n"
        for cue in cues(finals, name_channels)
    )


def cues(finals: Iterable[Transcript], name_channels: bool = False) -> list[Cue]:
    return sorted(
        cue
        for final in finals
        for cue in _split(_words(final), f"[{final.channel}] " * name_channels)
    )


def _split(words: list[Cue], label: str) -> Iterator[Cue]:
    while words:
        words[0] = replace(words[0], text=label + words[0].text)
        count = 1
        while count < len(words) and _fits(words[: count + 1]):
            count += 1
        if count < len(words):
            # Leave more than a stray word for the last cue, and cut at punctuation if any is near.
            if _fits(words[(len(words) + 1) // 2 :]):
                ideal = min(count, (len(words) + 1) // 2)
            else:
                ideal = count
            pauses = [
                n
                for n in range(ideal // 2 + 1, count + 1)
                if words[n - 1].text.rstrip().endswith(_PUNCTUATION)
            ]
            count = min(pauses, key=lambda n: abs(n - ideal), default=ideal)
        taken, words = words[:count], words[count:]
        start_ms = taken[0].start_ms
        # Both formats require a cue to end after it starts.
        end_ms = min(max(taken[-1].end_ms, start_ms + 1), start_ms + _LONGEST_MS)
        yield Cue(start_ms, end_ms, "\n".join(_lines(taken)))


def _fits(words: list[Cue]) -> bool:
    return len(_lines(words)) <= _LINES and words[-1].end_ms - words[0].start_ms <= _LONGEST_MS


def _lines(words: list[Cue]) -> list[str]:
    text = " ".join("".join(word.text for word in words).split())
    text = CONTROLS.sub("\N{REPLACEMENT CHARACTER}", text)
    # Chinese and Japanese characters are two columns wide.
    return textwrap.wrap(text, min(_COLUMNS, _COLUMNS * len(text) // max(1, cell_len(text))))


def _words(final: Transcript) -> list[Cue]:
    """Each word with the space that follows it in the text, where its script has spaces."""
    text = final.text
    if final.words:
        spaced = re.compile(r"\s|$")
        words, position = [], 0
        for word in final.words:
            spelling = word.text.strip()
            found = text.find(spelling, position)
            position = found + len(spelling) if found >= 0 else position
            space = " " if found < 0 or spaced.match(text, position) else ""
            words.append(Cue(word.start_ms, word.end_ms, spelling + space))
        return [word for word in words if word.text.strip()]
    # Without word times, each character gets an equal share of the utterance.
    share_ms = (final.end_ms - final.start_ms) / max(1, len(text))
    return [
        Cue(final.start_ms + m.start() * share_ms, final.start_ms + m.end() * share_ms, m[0])
        for m in re.finditer(r"\S{1,20}\s*", text)
    ]


def _clock(time_ms: float, separator: str) -> str:
    seconds, millis = divmod(round(time_ms), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{separator}{millis:03}"
