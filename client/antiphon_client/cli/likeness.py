"""Whether a file holds a transcript of the same speech, though corrected or by another model."""

import json
from contextlib import suppress
from pathlib import Path

from antiphon_client.cli.files import read_text

_RUN_LETTERS = 10
"""About two words. Runs of letters need no spaces, and pass over subtitles' numbers and times."""

_LEAST_SHARED = 0.5
"""Roughly what is left when one word in five differs."""


def is_transcript_of(path: Path, heard: str) -> bool:
    text = "".join(read_text(path)).removeprefix("WEBVTT")
    with suppress(ValueError, AttributeError):
        text = str(json.loads(text).get("text", ""))
    theirs, ours = _runs(text), _runs(heard)
    return 2 * len(theirs & ours) >= _LEAST_SHARED * (len(theirs) + len(ours))


def _runs(text: str) -> set[str]:
    letters = "".join(filter(str.isalpha, text.casefold()))
    return {
        letters[at : at + _RUN_LETTERS] for at in range(max(1, len(letters) - _RUN_LETTERS + 1))
    }
