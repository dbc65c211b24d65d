"""Who said what. A passage is the part of one utterance that one speaker says without a break."""

import itertools
import re
from collections.abc import Iterable, Iterator

from antiphon.v1.recognition_pb2 import Transcript

_SPACE = re.compile(r"\s|$")


def passages(finals: Iterable[Transcript]) -> list[Transcript]:
    """The finals that have words, cut where the speaker changes, in the order of their starts."""
    parts = (part for final in finals if final.text for part in _by_speaker(final))
    return sorted(parts, key=lambda part: (part.start_ms, part.channel))


def label(passage: Transcript, name_channel: bool) -> str:
    """What goes before its text: the speaker if there is one, or else perhaps the channel."""
    return f"{passage.speaker}: " if passage.speaker else f"[{passage.channel}] " * name_channel


def spellings(final: Transcript) -> Iterator[str]:
    """Each word with the space that follows it in the text, where its script has spaces."""
    position = 0
    for word in final.words:
        spelling = word.text.strip()
        found = final.text.find(spelling, position)
        position = found + len(spelling) if found >= 0 else position
        yield spelling + (" " if found < 0 or _SPACE.match(final.text, position) else "")


def _by_speaker(final: Transcript) -> Iterator[Transcript]:
    if not any(word.speaker for word in final.words):
        yield final
        return
    spelt = zip(final.words, spellings(final), strict=True)
    for speaker, run in itertools.groupby(spelt, key=lambda pair: pair[0].speaker):
        words, texts = zip(*run, strict=True)
        yield Transcript(
            utterance=final.utterance,
            channel=final.channel,
            speaker=speaker,
            text=final.text if len(words) == len(final.words) else "".join(texts).strip(),
            start_ms=words[0].start_ms,
            end_ms=words[-1].end_ms,
            language=final.language,
            words=words,
            is_final=True,
        )
