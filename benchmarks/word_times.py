"""A synthesis model's word starts, beside where Parakeet hears them in its audio.

python -m benchmarks.word_times [TEXTS] [--model NAME] [--voice NAME]... [--config FILE]
"""

import argparse
import tempfile
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

import numpy as np

from antiphon_client import Client, RecognitionConfig, SynthesisConfig
from antiphon_client.local import LocalServer
from benchmarks.recordings import DEFAULT_MANIFEST, PCM, RATE_HZ
from benchmarks.report import Row, report
from tests.support.scoring import words
from tests.support.texts import LONG, PARAGRAPH

_LISTENER = "parakeet"
_NEAR_MS = 160
"""Two of Parakeet's frames."""
_REWRITTEN = (
    "Your total is $42.50, and the parcel will reach you on March 3rd before 5 pm.",
    "Take **25 mg** of it twice a day, and call Dr. Lee if the fever passes 102 degrees.",
    "About 1,200 people came in 2019, which was 15% more than the year before.",
    "Order #48213 weighs 12 kg, so it ships Mon-Fri from the depot in Reno, NV and nowhere else.",
)


def lags_ms(client: Client, config: SynthesisConfig, text: str) -> Iterator[float | None]:
    """How much later each word is heard than it was said to start. None if it isn't recognised."""
    speech = client.synthesize(text, config)
    listening = RecognitionConfig(model=_LISTENER, format=PCM, word_times=True)
    finals = client.recognize(speech.audio, listening).transcripts
    heard = [word for final in finals for word in final.words]
    spellings = [["".join(words(word.text)) for word in each] for each in (speech.words, heard)]
    blocks = SequenceMatcher(None, *spellings, autojunk=False).get_matching_blocks()
    starts_ms = {
        block.a + n: heard[block.b + n].start_ms for block in blocks for n in range(block.size)
    }
    for index, word in enumerate(speech.words):
        spoken_ms = word.sample_offset * 1000 / RATE_HZ
        yield starts_ms[index] - spoken_ms if index in starts_ms else None


def rows(client: Client, model: str, voice: str, texts: Sequence[str]) -> list[Row]:
    config = SynthesisConfig(model=model, voice=voice, format=PCM, seed=0, word_times=True)
    by_text = [list(lags_ms(client, config, text)) for text in texts]
    every = [lag for each in by_text for lag in each]
    lags = np.array([lag for lag in every if lag is not None])
    errors = np.abs(lags - np.median(lags))
    # Parakeet tends to put a recording's first word at 0, however much silence comes before it.
    later = np.array([lag for each in by_text for lag in each[1:] if lag is not None])
    later_near = np.abs(later - np.median(lags)) <= _NEAR_MS
    figures = {
        "words that Parakeet spelt alike": f"{len(lags)} of {len(every)}",
        "Parakeet's constant lag (the median)": f"{np.median(lags):.0f} ms",
        f"starts within {_NEAR_MS} ms, less that lag": f"{np.mean(errors <= _NEAR_MS):.1%}",
        "the same, without each text's first word": f"{np.mean(later_near):.1%} of {len(later)}",
        "error: median, 90th percentile, worst": "{:.0f}, {:.0f}, {:.0f} ms".format(
            *np.percentile(errors, [50, 90, 100])
        ),
    }
    return [Row(f"{voice or model}: {measure}", value) for measure, value in figures.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    harvard = DEFAULT_MANIFEST.parents[1] / "texts" / "harvard.txt"
    parser.add_argument("texts", type=Path, nargs="?", default=harvard, help="one on each line")
    parser.add_argument("--count", type=int, default=40, help="how many of them to speak")
    parser.add_argument("--model", default="piper", help="an engine, or a model of --config")
    parser.add_argument("--voice", action="append")
    parser.add_argument("--config", type=Path, help=f"it must also have [models.{_LISTENER}]")
    arguments = parser.parse_args()
    if not arguments.texts.is_file():
        raise SystemExit(f"there is no {arguments.texts}; name a file of texts")
    lines = [line for line in arguments.texts.read_text().splitlines() if line.strip()]
    texts = [*lines[: arguments.count], LONG, PARAGRAPH, *_REWRITTEN]

    with tempfile.TemporaryDirectory() as folder:
        if not (config := arguments.config):
            config = Path(folder, "antiphon.toml")
            voices = f"options.voices = {arguments.voice}\n" if arguments.voice else ""
            config.write_text(
                f'[models.{_LISTENER}]\nengine = "{_LISTENER}"\ncapacity = 1\n'
                f'[models.{arguments.model}]\nengine = "{arguments.model}"\ncapacity = 1\n{voices}'
            )
        with LocalServer(config) as server, Client(server.address) as client:
            server.wait_ready()
            found = [
                row
                for voice in arguments.voice or [""]
                for row in rows(client, arguments.model, voice, texts)
            ]
    report(f"Word times of {arguments.model} for {len(texts)} texts", found)


if __name__ == "__main__":
    main()
