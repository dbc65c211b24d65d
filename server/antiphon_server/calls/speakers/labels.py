"""Puts a speaker's label on each word of a call's finals, holding a file's back to its end."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from string import ascii_uppercase

from antiphon.v1.recognition_pb2 import Speakers, StreamRecognizeResponse, Transcript
from antiphon.worker.v1 import worker_pb2 as worker
from antiphon_server.calls.speakers.grouping import Voice, joined
from antiphon_server.calls.speakers.naming import may_be, names_of, on_other_lines
from antiphon_server.calls.speakers.request import MOST_SPEAKERS, by_voice
from antiphon_server.calls.speakers.roster import Phrase, Roster
from antiphon_server.errors import CallError, Reason

_MOST_HELD = 12_000
"""Finals and their phrases: about four hours of talk, and 30 MB. A longer file is labelled in
sections, each in the light of those before."""

_LETTERS = [first + second for first in ("", *ascii_uppercase) for second in ascii_uppercase]


class Labels:
    def __init__(
        self,
        speakers: Speakers,
        known: Mapping[str, Voice],
        is_file: bool,
        notice: Callable[[str], None],
    ) -> None:
        self._known, self._is_file, self._notice = known, is_file, notice
        self._by_voice = by_voice(speakers)
        self._channel_names = list(speakers.channel_names)
        self._has_own_limit = bool(speakers.count or speakers.max_count)
        most = speakers.count or speakers.max_count or MOST_SPEAKERS
        self._roster = Roster(most, counted=bool(speakers.count))
        self._unused_letters = (letter for letter in _LETTERS if letter not in known)
        self._count, self._given = speakers.count, set[str]()
        self._letters: dict[int, str] = {}
        self._phrases: dict[int, list[worker.Phrase]] = defaultdict(list)
        self._held: list[tuple[StreamRecognizeResponse, list[Phrase]]] = []
        self._held_size = 0

    @property
    def holds_finals(self) -> bool:
        return bool(self._held)

    def check_channels(self, channels: int) -> None:
        if self._channel_names and len(self._channel_names) != channels:
            raise CallError(
                Reason.INVALID_CONFIG,
                f"speakers.channel_names has {len(self._channel_names)}, but the audio's channels "
                f"number {channels}; give one name for each channel",
            )

    def note(self, phrases: Iterable[worker.Phrase]) -> None:
        """Take the phrases of finals that are about to be passed on."""
        for phrase in phrases:
            self._phrases[phrase.utterance].append(phrase)

    async def pass_on(self, result: StreamRecognizeResponse) -> list[StreamRecognizeResponse]:
        """What may be sent, now that this has come. A `finalized` lets all the finals go."""
        if result.HasField("finalized"):
            return [*await self._release(), result]
        if not (final := result.transcript).is_final:
            return [result]
        if not self._by_voice:
            _label(final, [self._channel_names[final.channel]], [len(final.words)])
            return [result]
        phrases = self._phrases.pop(final.utterance, [])
        self._held.append((result, [Phrase.read(each, final.channel) for each in phrases]))
        self._held_size += 1 + len(phrases)
        return [] if self._is_file and self._held_size < _MOST_HELD else await self._release()

    def finish(self) -> None:
        if 0 < len(self._given) < self._count:
            self._notice(
                f"only {len(self._given)} of the {self._count} speakers could be told apart, so a "
                "label may cover more than one person"
            )

    async def _release(self) -> list[StreamRecognizeResponse]:
        held, self._held, self._held_size = self._held, [], 0
        if self._is_file:
            await asyncio.to_thread(self._decide, held)
        else:
            self._decide(held)
        if len(self._roster.speakers) >= MOST_SPEAKERS and not self._has_own_limit:
            self._notice(f"{MOST_SPEAKERS} speakers were found; any more share their labels")
        for sentence in on_other_lines(self._roster.speakers, self._known):
            self._notice(sentence)
        return [result for result, _ in held]

    def _decide(self, held: Sequence[tuple[StreamRecognizeResponse, list[Phrase]]]) -> None:
        spoken = [(result.transcript, phrases) for result, phrases in held if phrases]
        spoken.sort(key=lambda each: each[0].start_ms)
        paths = self._roster.assign([phrases for _, phrases in spoken])
        names = names_of(self._roster.speakers, self._known)
        for (final, phrases), path in zip(spoken, paths, strict=True):
            if not final.words:
                seconds = defaultdict[int, float](float)
                for index, phrase in zip(path, phrases, strict=True):
                    seconds[index] += phrase.voice.seconds
                path = [max(seconds, key=seconds.__getitem__)] * len(path)
            channel = self._channel_names[final.channel] if self._channel_names else ""
            labels, word_counts = [], []
            for index, pairs in groupby(zip(path, phrases, strict=True), itemgetter(0)):
                run, name = [phrase for _, phrase in pairs], names.get(index)
                if name and not may_be(joined(each.voice for each in run), self._known[name]):
                    name = None
                labels.append(name or channel or self._letter(index))
                word_counts.append(sum(phrase.words for phrase in run))
            _label(final, labels, word_counts)
            self._given.update(labels)

    def _letter(self, index: int) -> str:
        if index not in self._letters:
            self._letters[index] = next(self._unused_letters)
        return self._letters[index]


def _label(final: Transcript, labels: Sequence[str], word_counts: Sequence[int]) -> None:
    each = (label for label, count in zip(labels, word_counts, strict=True) for _ in range(count))
    for word, label in zip(final.words, each, strict=False):
        word.speaker = label
    if final.text and len(set(labels)) == 1:
        final.speaker = labels[0]
