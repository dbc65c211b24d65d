"""Recordings of kinds that other speech tools were reported to get wrong, through real Whisper."""

import pytest

from antiphon_client import RecognitionConfig, SpeechStarted, Transcript
from tests.support.commands import antiphon
from tests.support.scripted import failing, of, words

pytestmark = pytest.mark.slow

SENTENCE = "the false apostles were called or sent neither by men nor by man"


def transcribe(server, corpus, name, *options):
    path = corpus / "field" / name
    return antiphon("transcribe", path, "--language=en", *options, server=server.address)


@pytest.mark.parametrize(
    ("name", "notice"),
    [
        ("inverted-stereo.wav", "out of phase"),
        ("gsm-wav.wav", ""),
        ("amr-file.amr", ""),
        ("default-track.mkv", "2 audio tracks"),
    ],
)
def test_the_words_are_heard(server, corpus, name, notice):
    reply = server.client.recognize(
        (corpus / "field" / name).read_bytes(), RecognitionConfig(language="en")
    )
    assert SENTENCE in words(reply.text)
    assert [notice in given for given in reply.profile.notices] == [True] * bool(notice)


def test_subtitles_follow_a_late_start(server, corpus):
    srt = transcribe(server, corpus, "start-offset.mkv", "--format=srt").stdout.decode()
    assert "00:00:05,050" < srt.splitlines()[1][:12] < "00:00:05,650"


def test_every_time_follows_a_gap(server, corpus):
    audio = (corpus / "field" / "timestamp-gap.webm").read_bytes()
    config = RecognitionConfig(language="en", word_times=True)
    events = list(server.client.stream_recognize(audio, config))
    first, second, *_ = of(Transcript, events)
    assert first.end_ms < 6000
    assert words(second.text).startswith("i really like")
    starts_ms = of(SpeechStarted, events)[1].start_ms, second.start_ms, second.words[0].start_ms
    assert starts_ms == pytest.approx([12_200] * 3, abs=400)


def test_another_track_can_be_chosen(server, corpus):
    path = corpus / "field" / "default-track.mkv"
    done = antiphon("transcribe", path, "--track=0", server=server.address)
    assert ("Frauen" in done.stdout.decode(), done.stderr) == (True, "")
    with failing("INVALID_ARGUMENT", "INVALID_CONFIG", "audio_track is 2", "0 to 1"):
        server.client.recognize(path.read_bytes(), RecognitionConfig(audio_track=2))
