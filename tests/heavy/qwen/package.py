"""Gets results from the makers' package, which runs alone in the official engine's environment."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from antiphon_server.supervision import environments
from antiphon_server.supervision.manifests import find_engine, package_folder
from antiphon_workers.models.qwen3_tts.checkpoint import spoken as cleaned

LANGUAGES = {"": "auto", "en": "english", "zh": "chinese", "ja": "japanese", "de": "german"}


def official_python():
    found = environments.find(find_engine("qwen3-tts-official"))
    assert found, "the package's environment is missing: run these tests with `make test-qwen`"
    return found.path


def run_package(checkpoint, cases, threads=1):
    env = os.environ | {
        "PYTHONPATH": str(package_folder("antiphon_workers").parent),
        "OMP_NUM_THREADS": str(threads),
        "HF_HUB_OFFLINE": "1",
    }
    with tempfile.TemporaryDirectory() as folder:
        script, results = Path(__file__).with_name("makers.py"), Path(folder, "results.npz")
        command = [official_python(), script, checkpoint, json.dumps(cases), results]
        subprocess.run(command, env=env, check=True)
        return dict(np.load(results))


def greedy_case(request):
    """The package's arguments for one of our requests."""
    return {
        "text": cleaned(request.text, request.language),
        "language": LANGUAGES[request.language],
        "instruct": request.instruction,
        **({"speaker": request.voice} if request.voice else {}),
        "do_sample": False,
        "subtalker_dosample": False,
        "repetition_penalty": request.sampling.repetition_penalty,
        "max_new_tokens": request.sampling.max_steps + 1,
    }


def agrees(spoken, results, number):
    return (
        np.array_equal(spoken.codes, results[f"codes_{number}"])
        and np.abs(spoken.audio - results[f"audio_{number}"]).max() < 1e-4
    )
