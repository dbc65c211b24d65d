"""transformers' Parakeet, in a process of its own. `make test-parakeet` installs what it needs."""

import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

CACHE = Path(__file__).parents[2] / ".cache"


class Written(NamedTuple):
    tokens: list[tuple[int, int]]
    """Each with its frame."""
    seconds: float

    def text(self, checkpoint: Path) -> str:
        tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
        return tokenizer.decode([token for token, _ in self.tokens])


@contextmanager
def transformers_on(checkpoint, threads):
    """Gives a function from samples to what was `Written`."""
    script = Path(__file__).with_name("parakeet_makers.py")
    with (
        tempfile.NamedTemporaryFile(suffix=".npy") as file,
        subprocess.Popen(
            [CACHE / "vllm/bin/python", "-P", script, checkpoint, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(CACHE / "parakeet-reference")},
            text=True,
        ) as process,
    ):

        def transcribe(audio):
            np.save(file.name, audio)
            print(file.name, file=process.stdin, flush=True)
            line = process.stdout.readline()
            assert line, "transformers failed; see its output"
            return Written(*json.loads(line))

        yield transcribe
