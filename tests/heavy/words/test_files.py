"""A file's utterances wait for one another, through a real coordinator."""

import os
import signal

import numpy as np
import pytest

from antiphon_client import Priority, Transcript
from tests.support.scoring import words
from tests.support.scripted import of, pcm_config, speech, until

pytestmark = pytest.mark.timeout(900)

SAID = words("The server is awake and ready to listen")


def test_a_batch_stream_whose_sender_waits_gets_its_final(ears):
    config = pcm_config(model="whisper", priority=Priority.PRIORITY_BATCH)
    with ears.stream_recognize(config=config) as stream:
        stream.send(speech(1.5))
        assert words(until(Transcript, stream)[-1].text) == SAID


def test_sparse_speech_on_two_channels_never_fills_the_coordinators_window(ears):
    line = np.frombuffer(speech(58, 58, 1), "<i2")
    pcm = np.stack([line, np.roll(line, 30 * 16_000)], axis=1).tobytes()
    reply = ears.recognize(pcm, pcm_config(2, model="whisper", separate_channels=True))
    assert words(reply.text) == SAID * 6


def test_the_next_worker_hears_an_utterance_after_the_same_earlier_speech(ears):
    config = pcm_config(model="whisper", word_times=True)
    undisturbed = of(Transcript, ears.stream_recognize([speech(3, 1)], config))
    with ears.stream_recognize(config=config) as stream:
        stream.send(speech(3))
        events = until(Transcript, stream)
        (worker,) = (each for each in ears.get_status().workers if each.model == "whisper")
        os.kill(worker.pid, signal.SIGKILL)
        stream.send(speech(1))
        stream.end()
        events += stream
    assert events[-1].counters["workers_lost"] == events[-1].counters["heard_with_context"] == 1
    assert of(Transcript, events) == undisturbed
