"""Keeps control characters from a terminal."""

from collections.abc import Iterable

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from antiphon_client.controls import CONTROLS, printable
from antiphon_client.plain import to_json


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
