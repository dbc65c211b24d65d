"""The route that writes a stream's finals as a file."""

import json

import pytest

from antiphon_client import transcripts
from tests.support.http import END, PCM, events_in, frames, send, websocket
from tests.support.scripted import pcm_config, speech

ROUTE = "/antiphon/v1/transcripts"


def test_a_sockets_finals_give_the_commands_files(web):
    with websocket(web, "/antiphon/v1/recognize") as socket:
        send(socket, {"config": {"format": PCM}}, speech(1.5, 0), END)
        lines = "\r\n".join(map(json.dumps, events_in(frames(socket), "transcript"))) + "\n\n"
    finals = web.client.recognize(speech(1.5, 0), pcm_config()).transcripts
    assert web.http.post(f"{ROUTE}/srt", content=lines).text == transcripts.srt(finals)
    assert web.http.post(f"{ROUTE}/vtt", content=lines).text == transcripts.vtt(finals)
    named = web.http.post(f"{ROUTE}/txt?name_channels=true", content=lines)
    assert named.text.splitlines() == [f"[0] {final.text}" for final in finals]
    assert web.http.post(f"{ROUTE}/doc", content=lines).status_code == 404


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"text": "a"}\nwords', 400, "line 2 is not JSON"),
        ('{"txt": "a"}', 400, "line 1 is not a Transcript"),
        ('{"text": "a", "words": [{"endMs": "NaN"}]}', 400, "time"),
        ("{}\n" * 10_001, 400, "10000 lines"),
        (json.dumps({"text": "a " * 200_001}), 400, "400000 characters"),
        (" " * (9 << 20), 413, "larger"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_no_transcript_or_too_long_is_refused(web, body, status, words):
    reply = web.http.post(f"{ROUTE}/srt", content=body)
    assert reply.status_code == status
    assert words in reply.json()["error"]["message"]
