"""An engine's words as the caller gets them: in its own spelling, and at the output rate."""

from collections.abc import Callable, Iterator, Sequence

from antiphon.v1.synthesis_pb2 import SpokenWord
from antiphon_server.text.pronunciations import Respelled


def as_written(
    words: Sequence[SpokenWord], text: Respelled, output_offset: Callable[[int], int]
) -> Iterator[SpokenWord]:
    """`words` are slices of `text.spoken`. Those that share one respelling become one."""
    position = start = 0
    first = None
    for word in words:
        first, position = first or word, position + len(word.text)
        if (end := text.written_position(position)) is not None:
            yield SpokenWord(
                text=text.written[start:end],
                sample_offset=output_offset(first.sample_offset),
                end_sample_offset=output_offset(word.end_sample_offset),
            )
            first, start = None, end
