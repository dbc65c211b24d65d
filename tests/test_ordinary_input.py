"""Files and texts as people really bring them, through the default engines."""

import io
import json
import struct
import textwrap

import av
import numpy as np
import pytest

from antiphon_client import (
    AntiphonError,
    AudioEncoding,
    AudioFormat,
    FinishReason,
    RecognitionConfig,
    SegmentEnd,
    SegmentStart,
    SynthesisConfig,
)
from tests.support.scripted import audio_of, of, words

pytestmark = pytest.mark.slow

SENTENCE = "Please call me back tomorrow morning."


def in_format(name, **fields):
    return AudioFormat(encoding=AudioEncoding.Value(f"AUDIO_ENCODING_{name}"), **fields)


def in_pieces(data):
    return (data[start : start + 4999] for start in range(0, len(data), 4999))


def spoken(server, name, **fields):
    config = SynthesisConfig(seed=1, format=in_format(name, **fields))
    return server.client.synthesize(SENTENCE, config).audio


def webm(pcm):
    with av.open(data := io.BytesIO(), "w", "webm") as file:
        stream = file.add_stream("libopus", 48_000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], "s16", "stereo")
        frame.rate = 48_000
        file.mux([*stream.encode(frame), *stream.encode()])
    return data.getvalue()


def test_every_ordinary_file_is_heard_at_its_full_length(server, corpus):
    english = RecognitionConfig(language="en", priority="PRIORITY_BATCH")
    lines = (corpus / "formats/manifest.jsonl").read_text().splitlines()
    assert lines
    for entry in map(json.loads, lines):
        data = (corpus / "formats" / entry["file"]).read_bytes()
        length = pytest.approx(entry["frames"] / entry["rate"], abs=0.001)
        assert server.client.recognize(data, english).profile.audio_seconds == length, entry["file"]
        try:
            *_, profile = server.client.stream_recognize(in_pieces(data), english)
        except AntiphonError as error:
            assert (error.reason, entry["file"][-4:]) == ("UNSTREAMABLE_AUDIO", ".m4a")
        else:
            assert profile.audio_seconds == length, entry["file"]


def test_the_same_speech_gives_the_same_words_in_every_form(server):
    wav = spoken(server, "WAV")
    forms = [
        (spoken(server, "MULAW"), in_format("MULAW")),
        (webm(spoken(server, "PCM_S16LE", sample_rate_hz=48_000, channels=2)), None),
        (spoken(server, "MP3"), None),
        (wav[:4] + struct.pack("<I", 0) + wav[8:40] + struct.pack("<I", 0) + wav[44:], None),
    ]
    for data, declared in forms:
        events = server.client.stream_recognize(in_pieces(data), RecognitionConfig(format=declared))
        heard = " ".join(event.text for event in events if getattr(event, "is_final", False))
        assert words(heard) == words(SENTENCE)


@pytest.mark.parametrize("name", ["WAV", "FLAC", "MP3", "OGG_OPUS"])
def test_a_cut_off_file_gives_its_words_and_a_notice(server, name):
    data = spoken(server, name)
    data = data[: len(data) * 2 // 3 | 1]
    reply = server.client.recognize(data)
    *events, profile = server.client.stream_recognize(in_pieces(data))
    heard = " ".join(event.text for event in events if getattr(event, "is_final", False))
    for text, notices in (reply.text, reply.profile.notices), (heard, profile.notices):
        assert words(text).split()[:3] == words(SENTENCE).split()[:3]
        assert ["cut off after" in notice for notice in notices] == [True]


def test_a_paragraph_with_no_full_stop_is_all_spoken(server):
    text = "and then we walked along the river to the old bridge " * 11 + "until we came home"
    assert len(text) > 600
    events = list(
        server.client.stream_synthesize(text, SynthesisConfig(format=in_format("WAV"), seed=1))
    )
    assert "".join(start.text for start in of(SegmentStart, events)) == text
    assert words(" ".join(end.normalized_text for end in of(SegmentEnd, events))) == text
    assert words(server.client.recognize(audio_of(events)).text).endswith("we came home")


def test_hard_wrapped_text_sounds_like_the_clean_one(server):
    text = 'On March 3, 2021, Dr. Lee paid $45.50 for 12 kg of tea. "Is that all?" she asked.'
    clean = server.client.synthesize(text, config := SynthesisConfig(seed=1)).audio
    for width in (9, 22):
        wrapped = "\r\n".join(textwrap.wrap(text, width))
        assert server.client.synthesize(wrapped, config).audio == clean, wrapped


def test_odd_text_is_passed_over_and_the_stream_carries_on(server):
    text = ["🙂🙂\n\n", "<mark name='a'/>\n\n", "。。。\n\n", "**Hello** there."]
    ends = of(SegmentEnd, server.client.stream_synthesize(text))
    assert {end.finish_reason for end in ends} == {FinishReason.FINISH_REASON_COMPLETE}
    assert [end.end_sample_offset > 0 for end in ends] == [False] * (len(ends) - 1) + [True]
    assert ends[-1].normalized_text == "Hello there."
