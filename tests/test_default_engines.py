"""Piper and Whisper together, as a user first meets them."""

import os
import signal
import time
from functools import partial

import jiwer
import numpy as np
import pytest

from antiphon_client import (
    AudioEncoding,
    AudioFormat,
    RecognitionConfig,
    SegmentEnd,
    SpeechStarted,
    SynthesisAudio,
    SynthesisConfig,
    Transcript,
)
from tests.support.commands import antiphon
from tests.support.harness import eventually
from tests.support.scripted import audio_of, failing, of, pcm_config, ready_again, until, words

SENTENCES = [
    "Please call me back tomorrow morning.",
    "The weather in the mountains is cold and clear.",
    "I would like to book a table for dinner.",
]
TEXT = " ".join(SENTENCES)
AT_16K = SynthesisConfig(seed=1, format=AudioFormat(sample_rate_hz=16_000))


@pytest.fixture(scope="module")
def conversation(server):
    """The sentences as 16 kHz PCM, with a pause after each."""
    return b"".join(server.client.synthesize(s, AT_16K).audio + bytes(48_000) for s in SENTENCES)


@pytest.mark.parametrize("encoding", ["WAV", "MULAW", "OGG_OPUS"])
def test_what_is_spoken_is_heard(server, encoding):
    output = AudioFormat(encoding=AudioEncoding.Value(f"AUDIO_ENCODING_{encoding}"))
    spoken = server.client.synthesize(TEXT, SynthesisConfig(seed=1, format=output))
    heard = server.client.recognize(spoken.audio, RecognitionConfig(format=spoken.format))
    assert jiwer.wer(words(TEXT), words(heard.text)) <= 0.1, heard.text


def test_the_same_seed_gives_the_same_pcm_unary_or_a_character_at_a_time(server):
    whole = server.client.synthesize(TEXT, AT_16K)
    assert audio_of(server.client.stream_synthesize(iter(TEXT), AT_16K)) == whole.audio
    other = SynthesisConfig(seed=2, format=AT_16K.format)
    assert server.client.synthesize(TEXT, other).audio != whole.audio


def test_noise_and_silence_give_no_words(server):
    noise = np.random.default_rng(0).normal(0, 2000, 48_000).astype("<i2").tobytes()
    assert server.client.recognize(noise + bytes(96_000), pcm_config(hotwords=["Ada"])).text == ""


def test_profiles_add_up_and_leave_little_unexplained(server, conversation):
    calls = [
        lambda: list(server.client.stream_synthesize(TEXT))[-1],
        lambda: server.client.recognize(conversation, pcm_config()).profile,
    ]

    def is_explained(call):
        began_at = time.monotonic()
        profile = call()
        elapsed_ms = (time.monotonic() - began_at) * 1000
        assert profile.total_ms <= elapsed_ms
        stages = {stage.name: stage.total_ms for stage in profile.stages}
        assert sum(stages.values()) == pytest.approx(profile.total_ms)
        return (
            profile.total_ms > 0.8 * elapsed_ms and stages.get("other", 0) < 0.05 * profile.total_ms
        )

    for call in calls:  # again, if the machine stalled where nothing is timed
        eventually(partial(is_explained, call))


@pytest.mark.slow
def test_killing_piper_in_mid_stream_changes_no_sample(server):
    text = ", and ".join(sentence.lower().rstrip(".") for sentence in SENTENCES * 2) + ". Goodbye."
    undisturbed = audio_of(server.client.stream_synthesize(text, AT_16K))
    before = server.worker("piper")
    with server.client.stream_synthesize(text, AT_16K) as stream:
        events = until(SynthesisAudio, stream)
        os.kill(before.pid, signal.SIGKILL)
        events += stream
    assert events[-1].counters["workers_lost"] == 1
    assert audio_of(events) == undisturbed
    ready_again(server, "piper", before.restarts + 1)


@pytest.mark.slow
def test_killing_whisper_in_mid_utterance_loses_and_revises_nothing(server, conversation):
    before, config = server.worker("whisper"), pcm_config(interim_results=True)
    events, sent = [], 0
    with server.client.stream_recognize(config=config) as stream:

        def speak_until(enough):
            nonlocal sent
            while not enough() and sent < len(conversation):
                stream.send(conversation[sent : sent + 20_000])
                sent += 20_000
                events.append(next(stream))  # a result, or at worst a heartbeat

        speak_until(lambda: any(t.utterance == 1 and t.stable_text for t in of(Transcript, events)))
        assert sent < len(conversation)
        os.kill(before.pid, signal.SIGKILL)
        stream.send(conversation[sent:])
        stream.end()
        events += stream

    assert events[-1].counters["workers_lost"] == 1
    assert [event.utterance for event in of(SpeechStarted, events)] == [0, 1, 2]
    transcripts = of(Transcript, events)
    finals = [transcript for transcript in transcripts if transcript.is_final]
    assert [final.utterance for final in finals] == [0, 1, 2]
    assert jiwer.wer(words(TEXT), words(" ".join(final.text for final in finals))) <= 0.1
    for index, earlier in enumerate(transcripts):
        later = [t.text for t in transcripts[index:] if t.utterance == earlier.utterance]
        assert all(text.startswith(earlier.stable_text) for text in later)
    ready_again(server, "whisper", before.restarts + 1)


def test_a_segment_reports_its_phonemes(server):
    (end,) = of(SegmentEnd, server.client.stream_synthesize("Pay $2."))
    assert (end.normalized_text, end.phonemes) == ("Pay two dollars.", "pˈeɪ tˈuː dˈɒləz.")


@pytest.mark.parametrize("text", ["Привет, мир.", "你好。\n\n***\n\n再见。"])
def test_a_call_that_has_only_a_script_that_the_voice_lacks_fails(server, text):
    for call in server.client.synthesize, lambda text: list(server.client.stream_synthesize(text)):
        with failing("INVALID_ARGUMENT", "INVALID_INPUT", "can't read the text's script"):
            call(text)
    partly = server.client.synthesize(f"{text}\n\nHi.")
    assert partly.profile.audio_seconds and "passed over letters" in partly.profile.notices[0]


def test_say_shows_phonemes_and_leaves_no_file_if_nothing_could_be_spoken(server, tmp_path):
    where = {"server": server.address, "cwd": tmp_path}
    shown = antiphon("say", "Use $2.", "--phonemes", "-oa.wav", **where)
    assert "Use two dollars.\n  jˈuːz tˈuː dˈɒləz.\n" in shown.stderr
    refused = antiphon("say", "Привет.", "-ob.wav", status=1, **where)
    assert "script" in refused.stderr and not (tmp_path / "b.wav").exists()
