from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from antiphon_client import (
    AntiphonError,
    EndReason,
    Finalize,
    Finalized,
    Hotwords,
    Profile,
    RecognitionHeartbeat,
    RecognitionStarted,
    SpeechStarted,
    Transcript,
    Update,
)
from tests.support.harness import eventually
from tests.support.scripted import of, pcm_config, speech, until


def finals(events):
    return [event for event in of(Transcript, events) if event.is_final]


def test_a_stream_cut_anywhere_gives_what_the_whole_file_gives(client):
    audio = speech(1.5, 0)
    pieces = (audio[start : start + 777] for start in range(0, len(audio), 777))
    events = list(client.stream_recognize(pieces, pcm_config()))
    assert isinstance(events[0], RecognitionStarted) and isinstance(events[-1], Profile)
    assert not of(Finalized, events)
    assert [event.utterance for event in of(SpeechStarted, events)] == [0, 1]
    assert [final.end_reason for final in finals(events)] == [
        EndReason.END_REASON_SILENCE,
        EndReason.END_REASON_END_OF_STREAM,
    ]
    whole = client.recognize(audio, pcm_config())
    assert list(whole.transcripts) == finals(events)
    assert whole.text == " ".join(final.text for final in finals(events))
    assert whole.profile.audio_seconds == events[-1].audio_seconds == len(audio) / 32_000
    assert [trace.segment for trace in whole.profile.segments] == [0, 1]


def test_every_finalize_is_answered_after_its_finals(client):
    script = [Finalize(id="before audio"), speech(0), Finalize(id="speech"), Finalize(id="")]
    events = of(Transcript | Finalized, client.stream_recognize(script, pcm_config()))
    assert [getattr(event, "id", None) for event in events] == ["before audio", None, "speech", ""]
    assert events[1].end_reason == EndReason.END_REASON_FINALIZE


def test_no_audio_is_no_text_and_no_error(client):
    assert client.recognize(b"", pcm_config()).text == ""
    assert [type(event) for event in client.stream_recognize([], pcm_config())][1:] == [Profile]


def test_heartbeats_say_how_far_the_audio_is_settled(node, client):
    audio = speech(3)
    with client.stream_recognize(config=pcm_config()) as stream:
        stream.send(audio)
        final = until(Transcript, stream)[-1]
        heartbeat = until(RecognitionHeartbeat, stream)[-1]
        assert final.end_ms <= heartbeat.settled_ms <= len(audio) / 32
        eventually(lambda: node.worker("ears").active == 0)


def test_a_fast_sender_loses_nothing(client):
    sentence, count = speech(12), 20  # more audio than may be unsettled at once
    events = list(client.stream_recognize([sentence] * count, pcm_config()))
    starts_ms = [final.start_ms for final in finals(events)]
    assert starts_ms == pytest.approx([n * len(sentence) / 32 for n in range(count)], abs=400)


def test_separate_channels_share_one_clock(client):
    left = np.frombuffer(speech(2), "<i2")
    stereo = np.stack([left, np.roll(left, 16_000)], axis=1).tobytes()
    first, second = client.recognize(stereo, pcm_config(2, separate_channels=True)).transcripts
    assert (first.channel, second.channel) == (0, 1) and first.utterance != second.utterance
    assert second.end_ms - first.end_ms == pytest.approx(1000, abs=100)


def test_concurrent_callers_each_get_their_own_settings(client):
    def call(number):
        config = pcm_config(hotwords=[f"n{number}x"], language=["English", "de-AT"][number % 2])
        return client.recognize(speech(0), config).transcripts[0]

    with ThreadPoolExecutor(12) as pool:
        for number, final in enumerate(pool.map(call, range(12))):
            assert final.text.startswith(f"n{number}x0 ")
            assert final.language == ["en", "de"][number % 2]


def test_hotwords_that_do_not_fit_are_refused_before_the_stream_starts(client):
    config = pcm_config(hotwords=["TOO-MANY"])
    with pytest.raises(AntiphonError, match="no room"), client.stream_recognize(config=config) as s:
        next(s)
    with pytest.raises(AntiphonError, match="no room"):
        client.recognize(b"", config)


def test_hotwords_that_do_not_fit_fail_their_update_without_any_speech(client):
    script = [Update(hotwords=Hotwords(words=["TOO-MANY"])), bytes(3200)]
    with pytest.raises(AntiphonError, match="no room"):
        list(client.stream_recognize(script, pcm_config()))
