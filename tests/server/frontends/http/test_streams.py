"""Antiphon's own streams over WebSocket."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from antiphon.v1.operations_pb2 import REQUEST_STATE_CANCELLED
from antiphon_client import SynthesisConfig
from tests.support.harness import eventually
from tests.support.http import END, PCM, audio_in, events_in, frames, send, websocket
from tests.support.scripted import at_work, expected_pcm, order, pcm_config, speech

SPEAK, LISTEN = "/antiphon/v1/synthesize", "/antiphon/v1/recognize"


def test_text_in_pieces_is_spoken_as_it_is_over_grpc(web):
    with websocket(web, SPEAK) as socket:
        send(socket, {"config": {"seed": 7, "request_id": "ws"}}, {"text": {"text": "One. T"}})
        send(socket, {"text": {"text": "wo"}}, {"flush": {"id": "f"}}, END)
        read = frames(socket)
    assert audio_in(read) == expected_pcm(7, 3, 3)
    assert read[0]["started"]["requestId"] == "ws"
    assert [start["sampleOffset"] for start in events_in(read, "segmentStart")] == ["0", "4800"]
    assert events_in(read, "flushed") == [{"id": "f", "interrupted": False}]
    assert read[-1]["profile"]["audioSeconds"] == pytest.approx(0.6)
    assert socket.close_code == 1000


def test_clear_interrupts_and_the_stream_goes_on(web):
    with websocket(web, SPEAK) as socket:
        send(socket, {"config": {}}, {"text": {"text": "WAIT"}}, {"flush": {}})
        frames(socket, "segmentStart")
        send(socket, {"clear": {"id": "c"}}, {"text": {"text": "Go"}}, END)
        read = frames(socket)
    assert events_in(read, "cleared") == [{"id": "c"}]
    assert len(audio_in(read)) == 2 * 3200


def test_binary_frames_cut_anywhere_are_heard_as_they_are_over_grpc(web):
    audio = speech(1.5, 1.5)
    with websocket(web, LISTEN) as socket:
        send(socket, {"config": {"format": PCM}})
        send(socket, *(audio[at : at + 3333] for at in range(0, len(audio), 3333)), END)
        finals = events_in(frames(socket), "transcript")
    expected = web.client.recognize(audio, pcm_config()).transcripts
    assert [(f["text"], f["endMs"]) for f in finals] == [(t.text, t.end_ms) for t in expected]
    assert len(finals) == 2


def test_an_update_and_a_finalize_keep_their_places_among_the_audio(web):
    named = {"update": {"hotwords": {"words": ["Bo"]}}}
    with websocket(web, LISTEN) as socket:
        send(socket, {"config": {"format": PCM}}, speech(0.1), {"finalize": {"id": "f"}})
        send(socket, named, speech(0.1), END)
        before, after = frames(socket, "finalized"), frames(socket)
    texts = [final["text"] for read in (before, after) for final in events_in(read, "transcript")]
    assert [text.split()[0] for text in texts] == ["word0", "Bo0"]
    assert events_in(before, "transcript") and before[-1]["finalized"]["id"] == "f"


@pytest.mark.parametrize(
    ("sent", "reason", "words"),
    [
        ([{"config": {"voice": "bob"}}], "UNKNOWN_VOICE", "Ada, Bo"),
        ([{"config": {"vioce": "Bo"}}], "INVALID_EVENT", "vioce"),
        ([{"config": {"seed": "x"}}], "INVALID_EVENT", "seed"),
        ([{"config": {"options": dict.fromkeys(range(30_000), "")}}], "LIMIT_EXCEEDED", "values"),
        ([{"text": {"text": "Hi."}}], "INVALID_EVENT", "first"),
        (["Hello."], "INVALID_EVENT", "JSON"),
        (["[]"], "INVALID_EVENT", "object"),
        (["[" * 100_000], "INVALID_EVENT", "JSON"),
        ([{"config": {}}, {"text": {"text": "\ud800"}}], "INVALID_EVENT", "surrogate"),
        ([{"config": {}}, b"\0\0"], "INVALID_EVENT", "binary"),
        ([{"config": {}}, {"text": {"text": "WAIT"}}, END, END], "INVALID_EVENT", "after `end`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_an_error_frame_and_a_close_code(web, sent, reason, words):
    with websocket(web, SPEAK) as socket:
        send(socket, *sent)
        error = frames(socket)[-1]["error"]
    assert (error["code"], error["reason"]) == ("INVALID_ARGUMENT", reason)
    assert words in error["message"]
    assert (socket.close_code, socket.close_reason) == (4003, reason)


def test_overload_is_refused_before_started(web):
    with at_work(web.client, SynthesisConfig(model="narrow")), websocket(web, SPEAK) as socket:
        send(socket, {"config": {"model": "narrow"}})
        (frame,) = frames(socket)
    assert frame["error"]["reason"] == "OVERLOADED"
    assert frame["error"]["retryAfterMs"] > 0


@pytest.mark.parametrize("last", [END, {"flush": {}}], ids=["after-end", "before-end"])
def test_closing_the_socket_stops_the_work(web, last):
    with websocket(web, SPEAK) as socket:
        send(socket, {"config": {}}, {"text": {"text": "WAIT"}}, last)
        request_id = frames(socket, "segmentStart")[0]["started"]["requestId"]
    eventually(lambda: web.client.get_request(request_id).state == REQUEST_STATE_CANCELLED)
    eventually(lambda: web.worker("voice").active == 0)


@pytest.mark.slow
def test_a_client_that_stops_reading_pauses_its_call_and_loses_nothing(web):
    with websocket(web, SPEAK, max_queue=1) as socket:
        send(socket, {"config": {"seed": 1}}, {"text": {"text": "Abcdefghij. " * 600}}, END)
        request_id = frames(socket, "segmentEnd")[0]["started"]["requestId"]
        eventually(lambda: web.worker("voice").active == 0)
        assert web.client.get_request(request_id).profile.audio_seconds < 300
        assert audio_in(frames(socket)) == expected_pcm(1, *[10] * 600)[32_000:]


def test_a_client_that_sends_too_fast_is_held_back_and_loses_nothing(web):
    # Four channels fill the kernel's buffers with fewer seconds of audio.
    sentence, second = np.frombuffer(speech(1), "<i2").repeat(4).tobytes(), bytes(128_000)
    sent, enough = [], threading.Event()

    def flood():
        while not enough.is_set() and len(sent) < 1000:
            socket.send(frame := second if sent else sentence)
            sent.append(len(frame) / len(second))
        send(socket, sentence, END)

    def taken_s():
        return web.client.get_request("flood").profile.audio_seconds

    def stands_still():
        before = len(sent)
        time.sleep(0.3)
        return len(sent) == before

    with websocket(web, LISTEN, ping_interval=None) as socket, ThreadPoolExecutor() as threads:
        send(socket, {"config": {"format": PCM | {"channels": 4}, "requestId": "flood"}})
        frames(socket, "started")
        held = order(web.folder, "ears", "always-wait")
        try:
            flooding = threads.submit(flood)
            eventually(lambda: taken_s() >= 120 and stands_still())
            assert not flooding.done() and taken_s() < 125
        finally:
            enough.set()
            held.unlink()
        read = frames(socket)
    assert len(events_in(read, "transcript")) == 2
    assert read[-1]["profile"]["audioSeconds"] == pytest.approx(sum(sent) + sent[0])
