"""Speakers through a real server, on real voices. The scripted recogniser has no word times."""

import io
import os
import signal
import wave

import numpy as np
import pytest
from faster_whisper import decode_audio

from antiphon_client import (
    Finalize,
    Finalized,
    KnownSpeaker,
    Priority,
    Speakers,
    Transcript,
)
from antiphon_server.media.formats import to_pcm16
from tests.support.scripted import failing, model, of, pcm_config, scripted_server, speech, until

PAUSE = np.zeros(24_000, np.float32)


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    table = model("m", "scripted-asr")
    with scripted_server(tmp_path_factory.mktemp("speakers"), table) as server:
        yield server


@pytest.fixture(scope="module")
def voices(corpus):
    """Two clips each of three readers."""
    files = [sorted(corpus.glob(f"speech/{reader}-*.flac")) for reader in (1221, 1320, 4970)]
    return [[decode_audio(str(file))[:72_000] for file in own] for own in files]


def turns(*clips):
    return to_pcm16(np.concatenate([part for clip in clips for part in (clip, PAUSE)]))


def wav(samples):
    with wave.open(data := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(to_pcm16(samples))
    return data.getvalue()


def labels(events):
    """Each run of one label once."""
    said = [final.speaker for final in of(Transcript, events) if final.is_final and final.text]
    return [label for n, label in enumerate(said) if said[n - 1 : n] != [label]]


def test_the_speaker_changes_inside_an_utterance(server, voices):
    audio = to_pcm16(np.concatenate([voices[0][0][:56_000], voices[1][0][4000:56_000]]))
    config = pcm_config(language="en", speakers=Speakers(), endpoint_silence_ms=2000)
    (final,) = server.client.recognize(audio, config).transcripts
    assert final.speaker == ""
    assert {word.speaker for word in final.words if word.end_ms < 3000} == {"A"}
    assert {word.speaker for word in final.words if word.start_ms > 4000} == {"B"}


def test_a_model_with_no_word_times_labels_utterances_and_says_so(listener, voices):
    (a1, a2), (b1, b2), (c1, _) = voices
    reply = listener.client.recognize(turns(a1, b1, a2, c1, b2), pcm_config(speakers=Speakers()))
    assert labels(reply.transcripts) == ["A", "B", "A", "C", "B"]
    assert any("no word times" in notice for notice in reply.profile.notices)
    (described,) = listener.client.list_models()
    assert (described.capabilities.speakers, described.limits.max_speakers) == (True, 16)


def test_known_speakers_are_named_and_a_stranger_is_not(listener, voices):
    (a1, a2), (b1, b2), (c1, _) = voices
    known = [KnownSpeaker(name="Zoë", audio=wav(a1)), KnownSpeaker(name="A", audio=wav(b1))]
    config = pcm_config(speakers=Speakers(known=known))
    assert labels(listener.client.stream_recognize(turns(c1, b2, a2), config)) == ["B", "A", "Zoë"]
    assert "Zo" not in listener.log


def test_a_count_that_is_too_low_gives_no_stranger_a_name(listener, voices):
    (a1, a2), (b1, _), _ = voices
    speakers = Speakers(count=1, known=[KnownSpeaker(name="Ada", audio=wav(a1))])
    reply = listener.client.recognize(turns(a2, a1, b1[:24_000]), pcm_config(speakers=speakers))
    assert labels(reply.transcripts) == ["Ada", "A"]


def test_doubtful_recordings_and_a_count_that_is_not_reached_get_notices(listener, voices):
    (a1, a2), (b1, _), (c1, _) = voices
    recordings = {"Ada": a1, "Eve": a1, "Both": np.concatenate([b1, PAUSE, c1])}
    known = [KnownSpeaker(name=name, audio=wav(clip)) for name, clip in recordings.items()]
    config = pcm_config(speakers=Speakers(count=4, known=known))
    notices = " ".join(listener.client.recognize(turns(a2), config).profile.notices)
    assert "known[0] and [1] sound like one person" in notices
    assert "known[2] seems to hold more than one voice" in notices
    assert "of the 4 speakers could be told apart" in notices


def test_a_recording_from_another_kind_of_line_gets_a_notice(listener, voices):
    (a1, a2), *_ = voices
    spectrum = np.fft.rfft(a2)
    spectrum[len(spectrum) // 2 :] = 0
    config = pcm_config(speakers=Speakers(known=[KnownSpeaker(name="Ada", audio=wav(a1))]))
    for call, noticed in (a2, False), (np.fft.irfft(spectrum).astype("f4"), True):
        notices = listener.client.recognize(turns(call), config).profile.notices
        assert any("telephone" in notice for notice in notices) == noticed


def test_live_labels_survive_a_workers_death(listener, voices):
    (a1, a2), (b1, b2), _ = voices
    with listener.client.stream_recognize(config=pcm_config(speakers=Speakers())) as stream:
        stream.send(turns(a1, b1))
        stream.send(Finalize())
        assert labels(until(Finalized, stream)) == ["A", "B"]
        os.kill(listener.worker().pid, signal.SIGKILL)
        stream.send(turns(b2, a2))
        stream.end()
        assert labels(stream) == ["B", "A"]


def test_a_files_finals_wait_for_a_finalize_or_the_end(listener, voices):
    (a1, a2), (b1, _), _ = voices
    config = pcm_config(speakers=Speakers(count=2), priority=Priority.PRIORITY_BATCH)
    with listener.client.stream_recognize(config=config) as stream:
        stream.send(turns(a1, b1))
        stream.send(Finalize())
        assert labels(until(Finalized, stream)) == ["A", "B"]
        stream.send(turns(a2))
        stream.end()
        assert labels(stream) == ["A"]


@pytest.mark.parametrize(
    ("speakers", "code", "reason", "words"),
    [
        ({"count": 0}, "INVALID_ARGUMENT", "INVALID_CONFIG", "speakers.count"),
        ({"max_count": 17}, "INVALID_ARGUMENT", "INVALID_CONFIG", "1 to 16"),
        ({"count": 2, "max_count": 3}, "INVALID_ARGUMENT", "INVALID_CONFIG", "only one"),
        ({"channel_names": ["a"]}, "INVALID_ARGUMENT", "INVALID_CONFIG", "separate_channels"),
        ({"known": [{"name": "a\nb"}]}, "INVALID_ARGUMENT", "INVALID_CONFIG", "one line"),
        ({"known": [{"name": "a"}] * 2}, "INVALID_ARGUMENT", "INVALID_CONFIG", "twice"),
        ({"known": [{"name": "a"}]}, "INVALID_ARGUMENT", "INVALID_AUDIO", "known[0].audio"),
        (
            {"known": [{"name": "a", "audio": wav(np.full(48_000, 0.1, np.float32))}]},
            *("INVALID_ARGUMENT", "INVALID_AUDIO", "under 1 s of speech"),
        ),
    ],
)
def test_bad_speakers_are_refused_before_started(listener, speakers, code, reason, words):
    with failing(code, reason, words):
        next(listener.client.stream_recognize(speech(1), pcm_config(speakers=speakers)))


def test_a_site_without_the_encoder_starts_and_can_still_name_channels(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "parts").touch()
    env = {"ANTIPHON_CACHE": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"}
    with scripted_server(tmp_path, model("m", "scripted-asr"), env=env) as server:
        client = server.client
        assert not client.list_models()[0].capabilities.speakers
        with failing("INVALID_ARGUMENT", "UNSUPPORTED_OPTION", "resemblyzer", "antiphon fetch"):
            next(client.stream_recognize(speech(1), pcm_config(speakers=Speakers())))

        named = {"separate_channels": True, "speakers": Speakers(channel_names=["caller", "agent"])}
        mono = np.frombuffer(speech(1), "<i2")
        stereo = np.stack([np.append(0 * mono, mono), np.append(mono, 0 * mono)], axis=1)
        reply = client.recognize(stereo.tobytes(), pcm_config(2, **named))
        assert labels(reply.transcripts) == ["agent", "caller"]
        with failing("INVALID_ARGUMENT", "INVALID_CONFIG", "one name for each channel"):
            client.recognize(speech(1), pcm_config(**named))
