"""Synthesis streams, which keep the times of their words."""

from bisect import bisect
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from google.protobuf.message import Message

from antiphon.v1.common_pb2 import FINISH_REASON_COMPLETE
from antiphon.v1.synthesis_pb2 import SegmentEnd, SpokenWord, SpokenWords
from antiphon_client.streams import AsyncStream, Duplex, Stream
from antiphon_client.wire import SynthesisEvent, SynthesisInput

_END = attrgetter("end_sample_offset")


def heard(words: Sequence[SpokenWord], sample_offset: int, *, since: int = 0) -> str:
    """The input's text that had been spoken to its end once `sample_offset` samples had played.

    `since` leaves out what had been spoken by that earlier offset, such as the start of a turn.
    """
    first = bisect(words, since, key=_END) if since else 0
    return "".join(word.text for word in words[first : bisect(words, sample_offset, key=_END)])


class _Speech(Duplex[SynthesisInput, SynthesisEvent]):
    def __init__(self, start: Any, config: Any, *rest: Any) -> None:
        self.words: list[SpokenWord] = []
        """Those read so far, less any that a `Clear` cut short. It may be emptied between turns."""
        self._word_times: bool = config.config.word_times
        super().__init__(start, config, *rest)

    def heard(self, sample_offset: int, *, since: int = 0) -> str:
        """The text that had been spoken to its end once `sample_offset` samples had played.

        `since` leaves out what had been spoken by that earlier offset, such as the start of a turn.
        """
        if not self._word_times:
            raise ValueError("this stream has no words; set word_times in its config")
        return heard(self.words, sample_offset, since=since)

    def _event(self, response: Message) -> SynthesisEvent | None:
        match event := super()._event(response):
            case SpokenWords():
                self.words += event.words
            case SegmentEnd() if event.finish_reason != FINISH_REASON_COMPLETE:
                del self.words[bisect(self.words, event.end_sample_offset, key=_END) :]
        return event


class SynthesisStream(_Speech, Stream[SynthesisInput, SynthesisEvent]):
    pass


class AsyncSynthesisStream(_Speech, AsyncStream[SynthesisInput, SynthesisEvent]):
    pass
