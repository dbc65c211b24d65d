import json

import pytest
from faster_whisper import decode_audio

from antiphon_workers.engines.whisper.engine import WhisperEngine
from antiphon_workers.recognition.task import RecognitionTask
from tests.support.harness import model_context
from tests.workers.recognition.calls import Call


@pytest.fixture(scope="session")
def whisper_context():
    return model_context("whisper", threads=1)


@pytest.fixture(scope="session")
def whisper(whisper_context):
    return WhisperEngine(whisper_context)


@pytest.fixture(scope="session")
def whisper_call(whisper, whisper_context):
    task = RecognitionTask(whisper, whisper_context)
    return lambda **settings: Call(task, whisper, **settings)


@pytest.fixture(scope="session")
def recordings(corpus):
    """The manifest entries of a folder that have the given values, with their audio."""

    def select(folder="speech", **wanted):
        entries = map(json.loads, (corpus / folder / "manifest.jsonl").read_text().splitlines())
        chosen = [entry for entry in entries if wanted.items() <= entry.items()]
        assert chosen
        chosen.sort(key=lambda entry: entry["seconds"])
        return [(entry, decode_audio(str(corpus / folder / entry["file"]))) for entry in chosen]

    return select
