"""Keeps control characters in file names, transcripts and servers' messages from a terminal.

A terminal would obey them: they can redraw the screen, retitle the window or set the clipboard.
"""

import re
from collections.abc import Iterable

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from antiphon_client.plain import to_json

# All but tab and newline. A surrogate stands for a byte of a file name that is not UTF-8.
CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    r"""The text with each control character spelt out, as in `\x1b`."""
    return CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable_json(value: object) -> str:
    """JSON itself needs only the first 32 to be escaped."""
    return CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", to_json(value))


class EscapingConsole(Console):
    """Spells out the control characters in whatever it prints. Its own styling is left alone."""

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else segment._replace(text=printable(segment.text))
