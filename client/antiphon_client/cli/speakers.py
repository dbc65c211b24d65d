"""The options of `antiphon transcribe` that say who speaks."""

import itertools
import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from antiphon_client import KnownSpeaker, Speakers
from antiphon_client.cli.terminal import INT32_MAX, CommandError

_FIND = "auto"
_OPTIONS = {
    "speakers": "--speakers",
    "speakers.count": "--speakers",
    "speakers.known": "--speaker",
    "speakers.channel_names": "--channel-names",
}

Count = Annotated[
    str | None,
    typer.Option("--speakers", metavar="[N]", help="Label who speaks. Without N, count them too."),
]
Known = Annotated[
    list[str] | None,
    typer.Option("--speaker", metavar="NAME=FILE", help="Name a voice from a short recording."),
]
ChannelNames = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Who is on each channel. Implies --separate-channels."),
]


class OptionalCount(TyperCommand):
    """Typer has no option whose value may be left out. A recording may follow this one."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelt_out = [
            f"{word}={_FIND}" if word == "--speakers" and not _is_count(after) else word
            for word, after in itertools.pairwise([*args, ""])
        ]
        return super().parse_args(ctx, spelt_out)


def speakers_of(count: str | None, known: list[str], channel_names: str | None) -> Speakers | None:
    if count is None and not known and channel_names is None:
        return None
    speakers = Speakers(known=map(_known, known))
    if count not in (None, _FIND):
        if not (count and count.isdecimal() and 1 <= int(count) <= INT32_MAX):
            raise CommandError(f"--speakers can't be {count!r}; give how many speak, or no number")
        speakers.count = int(count)
    if channel_names is not None:
        speakers.channel_names.extend(name.strip() for name in channel_names.split(","))
    return speakers


def in_options(message: str, speakers: Speakers) -> str:
    """The server's error, starting with the option in place of the config's field."""
    if found := re.match(r"speakers\.known\[(\d+)\](?:\.audio)?", message):
        return f"--speaker {speakers.known[int(found[1])].name}{message[found.end() :]}"
    return re.sub(r"^[\w.]+", lambda field: _OPTIONS.get(field[0], field[0]), message)


def _is_count(word: str) -> bool:
    return word == _FIND or word.removeprefix("-").isdecimal()


def _known(given: str) -> KnownSpeaker:
    name, _, file = given.partition("=")
    if not (name.strip() and file):
        raise CommandError(f"--speaker takes NAME=FILE, as in Ada=ada.wav, not {given!r}")
    # A shell expands no ~ after the =.
    return KnownSpeaker(name=name.strip(), audio=Path(file).expanduser().read_bytes())
