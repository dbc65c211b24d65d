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
from tests.workers.engines.qwen3_tts.speaking import FRAME_SAMPLES

LANGUAGES = {"": "auto", "en": "english", "zh": "chinese", "ja": "japanese", "de": "german"}


def official_python():
    found = environments.find(find_engine("qwen3-tts-official"))
    assert found, "the package's environment is missing: run these tests with `make test-qwen`"
    return found.path


def run_package(checkpoint, cases, threads=1):
    """A case's `ref_audio` is its samples."""
    env = os.environ | {
        "PYTHONPATH": str(package_folder("antiphon_workers").parent),
        "OMP_NUM_THREADS": str(threads),
        "HF_HUB_OFFLINE": "1",
    }
    with tempfile.TemporaryDirectory() as folder:

        def saved(samples):
            np.save(path := f"{folder}/{id(samples)}.npy", samples)
            return path

        script, results = Path(__file__).with_name("makers.py"), Path(folder, "results.npz")
        command = [official_python(), script, checkpoint, json.dumps(cases, default=saved), results]
        subprocess.run(command, env=env, check=True)
        return dict(np.load(results))


def greedy_case(request):
    """The package's arguments for one of our requests."""
    if reference := request.reference:
        transcript = cleaned(reference.text, reference.language)
        voice = {
            "ref_audio": reference.audio,
            "ref_text": transcript,
            "x_vector_only_mode": not transcript,
        }
    else:
        voice = {"instruct": request.instruction}
        voice |= {"speaker": request.voice} if request.voice else {}
    return {
        "text": cleaned(request.text, request.language),
        "language": LANGUAGES[request.language],
        **voice,
        "do_sample": False,
        "subtalker_dosample": False,
        "repetition_penalty": request.sampling.repetition_penalty,
        "max_new_tokens": request.sampling.max_steps + 1,
    }


def expected(results, number):
    """A case's codes and audio, without those of a reference that came before them.

    The package cuts the audio by a proportion, which may leave one sample of the reference.
    """
    audio = results[f"audio_{number}"]
    frames = len(audio) // FRAME_SAMPLES
    return results[f"codes_{number}"][-frames:], audio[-frames * FRAME_SAMPLES :]


def agrees(spoken, results, number):
    codes, audio = expected(results, number)
    return np.array_equal(spoken.codes, codes) and np.abs(spoken.audio - audio).max() < 1e-4
