"""Pipecat's and LiveKit's NVIDIA plug-ins, unchanged, against the default models."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.harness import serve

HERE = Path(__file__).parent
PYTHON = HERE.parents[2] / ".cache" / "frameworks" / "bin" / "python"
SENTENCE = "The weather is lovely this morning."
WORDS = "weather is lovely this morning"

# The whole environment, so that no key, proxy or exporter of the developer's reaches a plug-in.
ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "OTEL_SDK_DISABLED": "true", "ORT_DISABLE_TELEMETRY": "1"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    with serve("riva.enabled = true\n", folder) as server:

        def run(script):
            done = subprocess.run(
                [PYTHON, HERE / script, server.address, SENTENCE],
                cwd=folder,
                env=ENVIRONMENT,
                capture_output=True,
                text=True,
                timeout=240,
            )
            assert done.returncode == 0, done.stderr
            return json.loads(done.stdout)

        yield run


def test_pipecat_hears_what_it_spoke_in_every_mode(run):
    heard = run("pipecat_nvidia.py")
    assert WORDS in heard["streaming"].lower()
    assert WORDS in heard["segmented"].lower()


def test_livekit_hears_what_it_spoke_and_where_it_ended(run):
    outcome = run("livekit_nvidia.py")
    assert WORDS in outcome["heard"].lower()
    assert outcome["heard_until_s"] == pytest.approx(outcome["spoken_s"], abs=0.7)
    events = [event for event in outcome["events"] if event != "interim_transcript"]
    assert events == ["start_of_speech", "final_transcript", "end_of_speech"]
    assert outcome["voices"] == {"en-US": {"voices": ["piper.en_US-ljspeech-medium"]}}
