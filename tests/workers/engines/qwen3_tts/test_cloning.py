"""Cloning with a Base checkpoint. tests/heavy/qwen compares it with the makers' package."""

import numpy as np
import pytest

from antiphon_workers.engines.qwen3_tts import cloning
from antiphon_workers.runtime.engine import RequestError
from antiphon_workers.runtime.trace import Trace
from tests.support.teacher_forcing import load_engine
from tests.workers.engines.qwen3_tts.speaking import (
    FRAME_SAMPLES,
    recording,
    request,
    speak,
    speak_together,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def fresh(checkpoint, tmp_path_factory):
    """Makes an engine that has cloned nothing."""
    folder, cache = checkpoint(kind="base", ends=False), tmp_path_factory.mktemp("derived")
    return lambda: load_engine(folder, "int8", cache, threads=1)


def cloned(seconds=1, transcript="Good morning.", pace=1.0, **fields):
    return request(voice="", reference=recording(seconds, transcript, pace), **fields)


def test_a_base_checkpoint_needs_a_reference_and_warms_up_on_its_own(fresh):
    model = fresh()
    assert model.info.needs_reference and model.info.reference_rate_hz == 24_000
    assert len(speak(model, model.warm_up_request()).audio) == 8 * FRAME_SAMPLES


def test_each_reference_gives_its_own_speech_the_same_new_or_kept_alone_or_batched(fresh):
    requests = [cloned(), cloned(pace=1.2), cloned(transcript=""), cloned(transcript="Hello.")]
    alone, model = [speak(fresh(), each) for each in requests], fresh()
    assert len({each.audio.tobytes() for each in alone}) == len(requests)
    for _ in range(2):
        together = speak_together(model, requests)
        for one, batched in zip(alone, together, strict=True):
            assert np.array_equal(one.audio, batched.audio)
    assert all(each.counts["reference_cache_hits"] == 1 for each in together)


def test_a_kept_clone_streams_from_its_first_step(fresh):
    model = fresh()
    speak(model, cloned(text="Goodbye."))
    (speech,) = model.step([model.start(cloned(), Trace())])
    assert len(speech.audio) == FRAME_SAMPLES


def test_a_clone_cancelled_at_any_step_leaves_nothing_wrong_behind(fresh):
    asked, model = cloned(3), fresh()
    for steps in range(1, 14):
        segment = model.start(asked, Trace())
        for _ in range(steps):
            model.step([segment])
        model.release(segment)
    assert segment.frames
    assert np.array_equal(speak(model, asked).audio, speak(fresh(), asked).audio)


def test_kept_clones_are_bounded(fresh, monkeypatch):
    monkeypatch.setattr(cloning, "_KEPT_CLONES", 2)
    model = fresh()
    counts = [speak(model, cloned(pace=pace, frames=1)).counts for pace in (1, 2, 1, 3, 1, 2)]
    assert [each.get("reference_cache_hits", 0) for each in counts] == [0, 0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("seconds", "transcript", "cause"),
    [
        (0.4, "", "lasts 0.40 s; send between 0.5 and 60 s"),
        (60.1, "", "lasts 60.10 s"),
        (1, "7 " * 1100, "shorten reference.text"),
    ],
    ids=["short", "long", "wordy"],
)
def test_a_reference_past_a_limit_is_refused(fresh, seconds, transcript, cause):
    with pytest.raises(RequestError, match=cause):
        fresh().start(cloned(seconds, transcript), Trace())


@pytest.mark.parametrize("seconds", [0.5, 60])
def test_a_reference_at_a_limit_is_cloned(fresh, seconds):
    assert speak(fresh(), cloned(seconds)).audio.std() > 0.01
