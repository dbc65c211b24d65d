"""What a voice is given to say for a text, with no model and no server."""

from antiphon_server.text.segmenter import Segmenter
from antiphon_server.text.tags import TagReader
from antiphon_workers.text.spoken import read_aloud


def cases(table):
    """Each line has a written text and its reading, with `⇒` between them."""
    return [line.strip().split(" ⇒ ") for line in table.strip().splitlines()]


def spoken(segment, language="en-US"):
    return read_aloud(segment, language).text


def segments(text, notice=lambda _: None):
    """As engines get them, when the text comes a character a message."""
    segmenter, tags = Segmenter(), TagReader(notice, 10_000)
    written = [each for letter in text for each in segmenter.push(letter)] + segmenter.flush()
    pieces = (segmenter.respelled(each, tags.read(each).edits) for each in written)
    return [piece.spoken for each in pieces for piece in each]


def said(text, language="en-US"):
    """The `normalized_text` of a call's segments."""
    return " ".join(filter(None, (spoken(segment, language) for segment in segments(text))))
