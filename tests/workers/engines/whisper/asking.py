"""Putting queries to the engine itself, with no voice activity detection."""

import dataclasses
import hashlib

from antiphon_workers.models.clip import spoken_clip
from antiphon_workers.runtime.recognition import Query, UtteranceRequest
from antiphon_workers.runtime.trace import Trace
from tests.support.scoring import words

CLIP = spoken_clip()
SENTENCE = words("The server is awake and ready to listen.")


def answer(engine, state, audio=CLIP, **query):
    engine.ask(state, Query(audio=audio, **query))
    while (hypothesis := engine.step([state])[0]) is None:
        pass
    return hypothesis


def start(engine, trace=None, **request):
    return engine.start(UtteranceRequest(**request), trace or Trace())


def in_folder(context, folder):
    files = [path for path in folder.iterdir() if path.is_file()]
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    return dataclasses.replace(
        context, folder=folder, digests=digests, cache_folder=folder / "cache"
    )
