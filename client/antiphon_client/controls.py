"""Control characters in file names, transcripts and servers' messages.

A terminal would obey them: they can redraw the screen, retitle the window or set the clipboard.
"""

import re

# All but tab and newline. A surrogate stands for a byte of a file name that is not UTF-8.
CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    r"""The text with each control character spelt out, as in `\x1b`."""
    return CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
