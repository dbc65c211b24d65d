"""Token ids in, as vLLM's thread delivers them; windows, errors and timers out."""

import threading
from unittest import mock

import numpy as np
import pytest

from antiphon_workers.backends.vllm.generation import Delta, Ending, Generation
from antiphon_workers.engines.spark_tts.segment import Segment, carried_preamble
from antiphon_workers.engines.spark_tts.tokens import SpeechParser
from antiphon_workers.runtime.synthesis import Finish
from antiphon_workers.runtime.trace import Trace


def spell(kind, codes):
    return "".join(f"<|bicodec_{kind}_{code}|>" for code in codes)


PREAMBLE = "<|speed_value_3|><|start_global_token|>" + spell("global", range(32))
OPENING = PREAMBLE + "<|end_global_token|><|start_semantic_token|>"


@pytest.fixture
def segment(vocabulary):
    generation = Generation(threading.Condition())
    generation.abort = mock.Mock()
    return Segment(generation, SpeechParser(vocabulary), 99, Trace())


@pytest.fixture
def deliver(segment, tokenizer):
    def deliver(text, ending=None, **fields):
        segment.generation.put(Delta(tokenizer.encode(text).ids, ending, **fields))
        segment.read()

    return deliver


def speak(segment):
    window = segment.window()
    return segment.speak(window, np.zeros(len(window.keep) * 320, np.float32))


def test_codes_are_read_by_id_as_they_come(segment, deliver):
    deliver(OPENING)
    for code in (2, 100, 11):
        deliver(spell("semantic", [code]))
    assert segment.parser.voice == list(range(32))
    assert segment.parser.semantic == [2, 100, 11]
    assert segment.trace.take().counts == {"global_tokens": 32, "semantic_tokens": 3}


def test_the_voice_is_carried_once_with_the_first_audio(segment, deliver, tokenizer):
    deliver(OPENING + spell("semantic", range(40)), Ending.STOP)
    first, second = speak(segment), speak(segment)
    assert carried_preamble(first.carry) == tokenizer.encode(PREAMBLE).ids
    assert (first.finish, second.finish, second.carry) == (None, Finish.COMPLETE, b"")


def test_a_cut_off_segment_is_spoken_and_says_so(segment, deliver):
    deliver(OPENING + spell("semantic", range(5)), Ending.LENGTH)
    speech = speak(segment)
    assert (len(speech.audio), speech.finish) == (5 * 320, Finish.LENGTH)
    assert "99 tokens" in speech.detail


@pytest.mark.parametrize(
    ("output", "ending", "cause"),
    [
        ("Hello<|im_end|>", Ending.STOP, "no audio tokens"),
        (OPENING, Ending.STOP, "no audio tokens"),
        (PREAMBLE, Ending.LENGTH, "no audio tokens"),
        ("words " * 20, None, "no audio tokens"),
        (spell("global", range(31)) + spell("semantic", [1]), None, "after 31 global tokens"),
        (spell("global", range(33)), None, "more than 32 global tokens"),
    ],
    ids=["text", "voice only", "cut off", "endless text", "short voice", "long voice"],
)
def test_output_that_is_not_speech_is_an_error_that_says_so(
    segment, deliver, output, ending, cause
):
    deliver(output, ending)
    assert segment.window() is None
    assert segment.silence().finish is Finish.ERROR
    assert cause in segment.silence().detail


def test_speech_before_a_derailment_is_spoken_and_none_after_it(segment, deliver):
    deliver(OPENING + spell("semantic", range(5)) + "words " * 20)
    segment.generation.abort.assert_called_once()
    deliver(spell("semantic", range(5)), Ending.STOP)
    assert segment.silence().finish is None
    speech = speak(segment)
    assert (len(speech.audio), speech.finish) == (5 * 320, Finish.ERROR)
    assert "wrote text" in speech.detail


def test_a_failure_in_vllm_ends_the_segment(segment, deliver):
    deliver("", Ending.ERROR, detail="it broke")
    assert (segment.silence().finish, segment.silence().detail) == (Finish.ERROR, "it broke")


def test_timers_go_by_when_tokens_arrived(segment, deliver):
    start = segment.generation.submitted_at
    deliver("<|start_global_token|>", arrived_at=start + 1)
    deliver(spell("global", range(32)), arrived_at=start + 1.32)
    deliver(spell("semantic", [1, 2]), Ending.STOP, arrived_at=start + 1.52)
    timers = {timer.name: timer for timer in segment.trace.take().timers}
    expected = {"prefill": 1000, "global_tokens": 320, "decode": 200, "inter_token_p99": 100}
    assert {name: timers[name].total_ms for name in expected} == pytest.approx(expected)
    assert timers["inter_token"].calls == 34
