"""Word errors, with and without hotwords. Nothing here is timed, so the sides run at once."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jiwer
from tokenizers import Tokenizer

from benchmarks.parakeet.sides import Transcripts, peer, served
from benchmarks.recordings import Recording, read_manifest, word_errors
from benchmarks.report import Row
from tests.support import whisper_peer
from tests.support.scoring import words

HOTWORDS = 200
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def rarest(clips: Sequence[Recording]) -> list[str]:
    """Those that another model's tokenizer needs most tokens for, whatever Parakeet heard."""
    path = whisper_peer.download("openai/whisper-base") / "tokenizer.json"
    tokenizer = Tokenizer.from_file(str(path))

    def rarity(word: str) -> tuple[int, int, str]:
        forms = (f" {word}", f" {word.title()}")
        ids = (tokenizer.encode(form, add_special_tokens=False).ids for form in forms)
        return min((len(each), max(each), word) for each in ids)

    said = {word for clip in clips for word in clip.text.lower().split()}
    return sorted(filter(re.compile(r"[a-z]+").fullmatch, said), key=rarity)[-HOTWORDS:]


def mistakes(
    clips: Sequence[Recording], texts: Sequence[str], listed: Sequence[str]
) -> tuple[set[tuple[int, int]], int]:
    """The clip and place of each listed word that was missed, and the count of other errors."""
    missed, others = set(), 0
    for number, (clip, text) in enumerate(zip(clips, texts, strict=True)):
        said = words(clip.text)
        output = jiwer.process_words(" ".join(said), " ".join(words(text)))
        wrong = [chunk for chunk in output.alignments[0] if chunk.type != "equal"]
        places = [n for chunk in wrong for n in range(chunk.ref_start_idx, chunk.ref_end_idx)]
        own = {(number, place) for place in places if said[place] in listed}
        missed |= own
        others += len(places) + output.insertions - len(own)
    return missed, others


def digits_right(clips: Sequence[Recording], texts: Sequence[str]) -> str:
    def spelt(text: str) -> list[str]:
        return [DIGITS[int(w)] if re.fullmatch("[0-9]", w) else w for w in words(text)]

    right = sum(spelt(clip.text) == spelt(text) for clip, text in zip(clips, texts, strict=True))
    return f"{right} of {len(clips)}"


def rows(manifest: Path, clips: list[Recording], kept: Transcripts) -> Iterator[Row]:
    long, digits = read_manifest(manifest, "long"), read_manifest(manifest, "digit")
    spoken, listed = clips + long, rarest(clips + long)
    sides = {
        "transformers": (peer(), clips),
        "parakeet": (served("parakeet", language="en"), spoken + digits),
        "hotwords": (served("parakeet", language="en", hotwords=listed), spoken),
        "whisper": (served("whisper", language="en"), spoken + digits),
    }
    with ThreadPoolExecutor(len(sides)) as pool:
        theirs, ours, biased, whisper = pool.map(lambda name: kept.of(name, *sides[name]), sides)

    read, peers = word_errors(clips, ours[: len(clips)]), word_errors(clips, theirs)
    target = "at most 0.4 more"
    yield Row("Word errors", f"{read:.2f}%", f"{peers:.2f}%", target, read - peers <= 0.4)
    yield Row("The same, by Whisper base", f"{word_errors(clips, whisper[: len(clips)]):.2f}%")
    if long:
        own, other = (word_errors(long, each[len(clips) : len(spoken)]) for each in (ours, whisper))
        yield Row("Word errors on long recordings", f"{own:.2f}%", "", "under 3.5%", own < 3.5)
        yield Row("The same, by Whisper base", f"{other:.2f}%")
    if digits:
        yield Row("Lone digits that are right", digits_right(digits, ours[len(spoken) :]))
        yield Row("The same, by Whisper base", digits_right(digits, whisper[len(spoken) :]))

    missed, others = mistakes(spoken, ours[: len(spoken)], listed)
    still, others_now = mistakes(spoken, biased, listed)
    mended = len(missed - still)
    yield Row(
        f"With {len(listed)} hotwords: missed ones that come right; newly missed",
        f"{mended} of {len(missed)}; {len(still - missed)}",
        target="half",
        met=2 * mended >= len(missed),
    )
    total = sum(len(words(clip.text)) for clip in spoken)
    rise = 100 * (others_now - others) / total
    yield Row("Other errors then change by", f"{rise:+.2f} points", "", "under 0.3", rise < 0.3)
