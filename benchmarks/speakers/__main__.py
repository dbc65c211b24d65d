"""How many words go to the wrong speaker, and what the labels cost.

python -m benchmarks.speakers [CORPUS] [--engine NAME] [--threads N] [--half tuning|held-out]

The worker's and the coordinator's code run in this process. Each recording is heard once as a file
and once as a live call, and is then labelled with its count given and with it found.
"""

import argparse
import asyncio
import itertools
import pkgutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from antiphon.v1.common_pb2 import PRIORITY_BATCH, PRIORITY_REALTIME
from antiphon.v1.recognition_pb2 import Speakers, Word
from antiphon.worker.v1.worker_pb2 import Event
from antiphon_server.calls.speakers.grouping import Voice
from antiphon_server.calls.speakers.grouping import joined as one_voice
from antiphon_server.calls.speakers.labels import Labels
from antiphon_server.supervision.manifests import find_engine
from antiphon_workers.recognition.task import RecognitionTask
from benchmarks.recordings import DEFAULT_MANIFEST, RATE_HZ
from benchmarks.report import Row, report
from benchmarks.speakers.conversations import (
    HALVES,
    Conversation,
    joined,
    made_up,
    readers,
    recorded,
)
from tests.support.harness import model_context
from tests.workers.recognition.calls import Call

CALL_TARGETS = {(True, True): 3, (True, False): 6, (False, True): 8, (False, False): 8}
"""In percent, by whether it is a file and whether the count is given."""


@dataclass(frozen=True)
class Heard:
    events: list[Event]
    is_file: bool
    seconds: float

    @property
    def voiceprints_ms(self) -> list[float]:
        timers = (timer for event in self.events for timer in event.trace.timers)
        return [timer.total_ms for timer in timers if timer.name == "voiceprints"]

    def labelled(self, count=None, known=None, rounds=1) -> tuple[list[Word], list[float]]:
        """The words, and the milliseconds that the coordinator took each time it sent finals."""
        labels = Labels(Speakers(count=count), known or {}, self.is_file, lambda _: None)
        words, times = [], []

        async def run() -> None:
            for rounds_left, event in itertools.product(reversed(range(rounds)), self.events):
                labels.note(event.heard.phrases)
                for result in event.heard.results:
                    if rounds_left and result.HasField("finalized"):
                        continue
                    started_at = time.process_time()
                    sent = await labels.pass_on(result)
                    if said := [word for each in sent for word in each.transcript.words]:
                        times.append(1000 * (time.process_time() - started_at))
                        words.extend(Word.FromString(word.SerializeToString()) for word in said)

        asyncio.run(run())
        return words, times


class Recogniser:
    def __init__(self, name: str, threads: int) -> None:
        context = model_context(name, threads=threads)
        self._engine = pkgutil.resolve_name(find_engine(name).manifest.engine_class)(context)
        self._task = RecognitionTask(self._engine, context)

    def hear(self, audio: np.ndarray, is_file: bool = True) -> Heard:
        priority, started_at = PRIORITY_BATCH if is_file else PRIORITY_REALTIME, time.perf_counter()
        config = {"language": "en", "word_times": True, "speakers": Speakers()}
        call = Call(self._task, self._engine, priority=priority, **config).say(audio, 30).finish()
        return Heard(call.events, is_file, time.perf_counter() - started_at)


def errors(title: str, talks: Sequence[Conversation], heard: Sequence[Heard], targets) -> list[Row]:
    rows, is_file = [], heard[0].is_file
    mode = "file" if is_file else "live"
    for counted in True, False:
        wrong = total = right_counts = 0
        for talk, each in zip(talks, heard, strict=True):
            words, _ = each.labelled(talk.count if counted else None)
            wrong, total = wrong + talk.wrong(words), total + len(words)
            right_counts += len({word.speaker for word in words}) == talk.count
        percent, target = 100 * wrong / total, targets.get((is_file, counted))
        rows.append(
            Row(
                f"{title}, {mode}, count {'given' if counted else 'found'}",
                f"{percent:.1f}% of {total} words; count right in {right_counts} of {len(talks)}",
                "",
                *((f"{target}%", percent <= target) if target else ()),
            )
        )
    return rows


def naming(recogniser: Recogniser, clips: dict[str, list[np.ndarray]]) -> list[Row]:
    """Every second reader is known from their first clip. Their last clips are the conversation."""
    people = [name for name in sorted(clips) if len(clips[name][0]) > 3 * RATE_HZ][:12]
    known = {}
    for name in people[::2]:
        events = recogniser.hear(clips[name][0][: 8 * RATE_HZ]).events
        known[name] = one_voice(Voice.of(p) for e in events for p in e.heard.phrases)
    talk = joined((name, clips[name][-1][: 8 * RATE_HZ]) for name in people)
    words, _ = recogniser.hear(talk.audio).labelled(known=known)
    named = [w.speaker == talk.speaker_of(w) for w in words if talk.speaker_of(w) in known]
    misnamed = [w.speaker in known for w in words if talk.speaker_of(w) not in known]
    return [
        Row(f"Words of {len(known)} known readers that get their name", f"{np.mean(named):.1%}"),
        Row("Strangers' words that get a known name", f"{np.mean(misnamed):.1%}"),
    ]


def one_speaker(recogniser: Recogniser, chapter: np.ndarray) -> list[Row]:
    heard, rows = recogniser.hear(chapter), []
    for mode, is_file in ("file", True), ("live", False):
        words, _ = replace(heard, is_file=is_file).labelled(
            rounds=-(-600 * RATE_HZ // len(chapter))
        )
        found = len({word.speaker for word in words})
        title = f"Speakers in one reader's chapter, repeated for ten minutes, {mode}"
        rows.append(Row(title, str(found), "", "1", found == 1))
    return rows


def costs(files: list[Heard], calls: list[Heard], four: Heard, four_s: float) -> list[Row]:
    """A worker keeps nothing between finals, so only the coordinator's work could grow."""
    in_worker_ms = sum(sum(heard.voiceprints_ms) for heard in files)
    added_ms = in_worker_ms + sum(sum(heard.labelled()[1]) for heard in files)
    share = added_ms / (1000 * sum(heard.seconds for heard in files) - in_worker_ms)
    worker = np.percentile([ms for heard in calls for ms in heard.voiceprints_ms], 95)
    coordinator = np.percentile([ms for heard in calls for ms in heard.labelled()[1]], 95)
    words, times = four.labelled(rounds=round(3600 / four_s))
    early, late = (np.median(part) for part in np.array_split(times, 12)[1::10])
    return [
        Row("Added to a file's time", f"{share:.0%}", "", "20%", share <= 0.2),
        Row(
            "Added to a call's live final, 95th percentile, if no pause hides the worker's part",
            f"{worker:.0f} ms in the worker, {coordinator:.0f} ms in the coordinator",
            *("", "50 ms", worker + coordinator <= 50),
        ),
        Row(
            "A live hour of four: a final in minutes 5 to 10, and in the last five",
            f"{early:.1f} and {late:.1f} ms; {len({word.speaker for word in words})} speakers",
            *("", "no more, within a fifth", late <= 1.2 * early),
        ),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, nargs="?", default=DEFAULT_MANIFEST.parents[1])
    parser.add_argument("--engine", default="whisper")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    arguments = parser.parse_args()
    corpus, half = arguments.corpus, arguments.half
    recogniser = Recogniser(arguments.engine, arguments.threads)
    clips = readers(corpus, half)
    sets = {
        "Calls": recorded(corpus, "call", half),
        "Meetings": recorded(corpus, "meeting", half),
        "Readers": [made_up(clips, count, seed=count) for count in (3, 4, 5, 6)],
    }
    rows, heard = naming(recogniser, clips), {}
    for (title, talks), is_file in itertools.product(sets.items(), (True, False)):
        heard[title, is_file] = [recogniser.hear(talk.audio, is_file) for talk in talks]
        rows += errors(
            title, talks, heard[title, is_file], CALL_TARGETS if title == "Calls" else {}
        )
    chapters = [own[0] for own in readers(corpus, half, "long").values()]
    rows += one_speaker(recogniser, max(chapters, key=len))
    files = [each for title in sets for each in heard[title, True]]
    four_s = len(sets["Readers"][1].audio) / RATE_HZ
    rows += costs(files, heard["Calls", False], heard["Readers", False][1], four_s)
    report(f"Speakers with {arguments.engine}, on the {half} half", rows)


if __name__ == "__main__":
    main()
