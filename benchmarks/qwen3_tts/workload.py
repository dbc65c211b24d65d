"""What every engine is asked to say, on which checkpoint, and what is measured of it."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tests.support.checkpoints.qwen3_tts import write_checkpoint

TEXT = "The quick brown fox jumps over the lazy dog."
FRAMES = 38  # 3 s
THREADS = len(os.sched_getaffinity(0))
BYTES_PER_SECOND = 2 * 24_000


@dataclass(frozen=True)
class Figures:
    real_time_factor: float
    first_audio_s: float
    resident_bytes: int

    @classmethod
    def median(cls, runs: Sequence["Figures"]) -> "Figures":
        return cls(
            median(each.real_time_factor for each in runs),
            median(each.first_audio_s for each in runs),
            max(each.resident_bytes for each in runs),
        )


def add_checkpoint_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--checkpoint",
        type=_checkpoint,
        default=".cache/qwen3-tts-random",
        help="a CustomVoice checkpoint's folder. If it doesn't exist, one of the 0.6B size is "
        "written there with random weights, which take as long to run as trained ones",
    )


def _checkpoint(name: str) -> Path:
    if not (folder := Path(name).absolute()).exists():
        write_checkpoint(Path(f"{folder}.partial"), tiny=False, ends=False).rename(folder)
    return folder
