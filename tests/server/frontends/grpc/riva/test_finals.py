import pytest

from antiphon.v1 import recognition_pb2 as pb
from antiphon_server.frontends.grpc.riva.finals import FinalJoiner

Event = pb.StreamRecognizeResponse


def cut(number, text="so", end_reason=pb.END_REASON_MAX_LENGTH):
    start_ms, end_ms = number * 25_000, (number + 1) * 25_000
    final = pb.Transcript(utterance=number, text=text, start_ms=start_ms, end_ms=end_ms)
    final.is_final, final.end_reason = True, end_reason
    final.words.add(text=text)
    return Event(transcript=final)


def shown(*events):
    return [turn for turn in map(FinalJoiner().follow, events) if turn]


def test_a_turn_waits_for_speech_that_has_been_announced():
    announced = Event(speech_started={"utterance": 1})
    last = cut(1, "on", pb.END_REASON_SILENCE)
    interim, final = shown(announced, cut(0), Event(heartbeat={}), last, Event(profile={}))
    assert (interim.text, interim.is_final) == ("so", False)
    assert (final.text, final.is_final) == ("so on", True)
    assert [word.text for word in final.words] == ["so", "on"]


@pytest.mark.parametrize("event", ["heartbeat", "finalized", "profile", "draining"])
def test_a_turn_that_does_not_go_on_is_ended(event):
    assert [turn.is_final for turn in shown(cut(0), Event(**{event: {}}))] == [False, True]


def test_nothing_is_held_back_while_the_server_drains():
    assert [turn.is_final for turn in shown(Event(draining={}), cut(0))] == [True]


def test_endless_speech_still_gets_finals():
    finals = [turn.text for turn in shown(*map(cut, range(10))) if turn.is_final]
    assert finals == ["so so so so so"] * 2
