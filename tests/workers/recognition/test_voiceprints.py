import os
import pickle

import numpy as np
import pytest

from antiphon_workers.models.clip import spoken_clip
from antiphon_workers.recognition.speakers.encoder import Resemblyzer
from antiphon_workers.recognition.speakers.phrases import phrases
from antiphon_workers.recognition.speakers.torch_file import read_tensors
from antiphon_workers.runtime.recognition import TimedWord
from tests.support.harness import model_context
from tests.workers.recognition.tones import Worker, speech


def test_a_weights_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (path := tmp_path / "weights.pt").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(pickle.UnpicklingError, match="mkdir"):
        read_tensors(path, "model_state")
    assert not (tmp_path / "ran").exists()


def test_a_voiceprint_depends_on_neither_level_nor_batch():
    encoder, clip = Resemblyzer(model_context("whisper").part("speakers")), spoken_clip()
    (alone,) = encoder.voiceprints([clip[:8000]])
    other, quiet = encoder.voiceprints([clip[:40_000], clip[:8000] / 30])
    assert alone @ quiet == pytest.approx(1, abs=1e-4)
    assert alone @ other < 0.95


def test_a_call_without_speakers_loads_no_encoder():
    worker = Worker()
    assert worker.call().say(speech(range(3), 1.0)).finish().text == "w0 w1 w2"
    assert "encoder" not in vars(worker.task.voiceprints)


def test_phrases_end_at_sentences_and_pauses_and_long_ones_are_halved():
    audio = speech(range(4), 0.5, range(14))
    starts = [0.3 * n + 0.5 * (n >= 4) for n in range(18)]
    words = [TimedWord("so." if n == 1 else "so", s, s + 0.3) for n, s in enumerate(starts)]
    found = [(phrase.words, phrase.runs_on) for phrase in phrases(audio, words)]
    assert found == [(2, False), (2, False), (7, False), (7, True)]


@pytest.mark.parametrize("seconds", [0, 0.01, 1, 7])
@pytest.mark.parametrize("times", [[], [(0, 0)], [(0, 9), (9, 9)], [(0.5, 0.2), (0, 0.1)]])
def test_every_word_is_in_a_phrase_that_the_encoder_can_take(seconds, times):
    words = [TimedWord("so.", *edges) for edges in times]
    found = phrases(np.zeros(round(16_000 * seconds), np.float32), words)
    assert sum(phrase.words for phrase in found) == len(words)
    assert found
    assert all(1600 <= len(phrase.speech) <= 48_000 for phrase in found)
