"""Gets results from `qwen-asr`, which borrows the environment of the makers' other package."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.heavy.qwen.package import official_python

PACKAGE = Path(__file__).parents[3] / ".cache/qwen-asr"


def run_qwen_asr(checkpoint, cases, threads=1):
    """A case is audio, and the package's `context`, `language` and `max_new_tokens`."""
    assert PACKAGE.is_dir(), "qwen-asr is missing: use `make test-qwen` or `make bench-qwen-asr`"
    env = os.environ | {
        "PYTHONPATH": str(PACKAGE),
        "OMP_NUM_THREADS": str(threads),
        "HF_HUB_OFFLINE": "1",
    }
    with tempfile.TemporaryDirectory() as folder:
        recordings = Path(folder, "audio.npz")
        np.savez(recordings, *(audio for audio, _ in cases))
        arguments = [checkpoint, recordings, json.dumps([settings for _, settings in cases])]
        command = [official_python(), "-P", Path(__file__).with_name("asr_makers.py"), *arguments]
        return json.loads(subprocess.check_output(command, env=env).splitlines()[-1])
