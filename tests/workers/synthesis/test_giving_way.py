import time

import numpy as np
import pytest

from antiphon.worker.v1.worker_pb2 import Command, Open
from antiphon_workers.runtime.synthesis import Speech, SynthesisInfo
from antiphon_workers.stepping.policy import by_deadline
from antiphon_workers.synthesis.job import SynthesisJob


class Engine:
    info = SynthesisInfo(sample_rate_hz=8000, languages=(), voices=(), precision="fp32")

    def start(self, request, trace):
        return None


def speaking(playback_ends_at=0):
    opening = Open(synthesis={"playback_ends_at": playback_ends_at})
    job = SynthesisJob(1, opening, lambda event: None, Engine())
    job.receive(Command(speak={"segments": [{"text": "a"}]}))
    job.receive(Command(credit={"samples": 8000}))
    job.start_segment()
    return job


@pytest.mark.parametrize("listener_waits", [False, True])
def test_a_segment_that_gives_way_goes_after_a_later_call_until_it_has_audio(listener_waits):
    now = time.monotonic()
    early, late = speaking(now * listener_waits), speaking()

    def first_after(speech):
        early.advance(speech, now)
        return by_deadline({job: job.claim() for job in (early, late)}, time.monotonic())[0]

    assert first_after(Speech()) is early
    assert first_after(Speech(gives_way=True)) is late
    assert first_after(Speech()) is late
    assert first_after(Speech(np.zeros(8, np.float32))) is early
