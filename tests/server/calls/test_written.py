"""Written forms and masking in a served call. With a digit for its hotword, the scripted
recogniser hears digits: "40 41 42"."""

import re

import pytest

from antiphon_client import Finalize, Finalized, RecognitionHeartbeat, SpeechStarted, Transcript
from tests.support.scripted import (
    failing,
    model,
    of,
    order,
    pcm_config,
    scripted_server,
    speech,
    until,
)


def dictation(**fields):
    return pcm_config(hotwords=["4"], **fields)


def assert_all_hidden(events):
    transcripts = of(Transcript, events)
    assert not any(re.search(r"\d", each.text + each.stable_text) for each in transcripts)
    finals = [each for each in transcripts if each.is_final]
    assert [f.utterance for f in finals] == [e.utterance for e in of(SpeechStarted, events)]
    assert "***" in finals[0].text


def test_a_string_with_pauses_is_one_string(client):
    audio = speech(1.2, 1.2, 0)
    heard = client.recognize(audio, dictation())
    written = client.recognize(audio, dictation(written_form=True))
    assert [each.text for each in written.transcripts] == [heard.text.replace(" ", ""), "", ""]
    assert written.transcripts[0].end_ms == heard.transcripts[-1].end_ms
    assert client.recognize(audio, dictation(mask_numbers=True)).text == "*" * len(written.text)


def test_a_held_final_is_not_settled_until_silence_sends_it(client):
    with client.stream_recognize(config=dictation(written_form=True)) as stream:
        stream.send(speech(1.2))
        events = until(RecognitionHeartbeat, stream)
        assert not of(Transcript, events)
        assert events[-1].settled_ms <= of(SpeechStarted, events)[0].start_ms
        stream.send(bytes(3 * 32_000))
        assert until(Transcript, stream)[-1].text.startswith("4041")


def test_finalize_is_answered_after_a_held_final(client):
    script = [speech(1.2), Finalize(id="now")]
    events = list(client.stream_recognize(script, dictation(mask_numbers=True)))
    assert [type(event) for event in of(Transcript | Finalized, events)] == [Transcript, Finalized]
    assert_all_hidden(events)


def test_digits_stay_hidden_through_a_workers_death_and_a_drain(tmp_path):
    tables = ["[drain]\ngrace_s = 0\nflush_s = 3600\n", model("ears", "scripted-asr")]
    config = dictation(mask_numbers=True, interim_results=True)
    with (
        scripted_server(tmp_path, *tables) as server,
        server.client.stream_recognize(config=config) as stream,
    ):
        stream.send(speech(1.2, 0))
        events = until(SpeechStarted, stream) + until(SpeechStarted, stream)
        order(server.folder, "ears", "crash")
        stream.send(speech(1.2))
        stream.send(Finalize())
        events += until(Finalized, stream)
        assert server.worker("ears").restarts == 1
        stream.send(speech(0))
        events += until(SpeechStarted, stream)
        server.process.terminate()
        with failing("UNAVAILABLE", "DRAINING"):
            events.extend(stream)
    assert_all_hidden(events)


@pytest.mark.parametrize("field", ["written_form", "mask_numbers"])
def test_another_language_is_refused_by_name(client, field):
    [ears] = [each for each in client.list_models() if each.name == "ears"]
    assert getattr(ears.capabilities, field) and ears.written_languages == ["en"]
    with failing("INVALID_ARGUMENT", "UNSUPPORTED_OPTION", field, "German"):
        client.recognize(b"", pcm_config(language="de-CH", **{field: True}))
    assert client.recognize(b"", pcm_config(language="en-GB", **{field: True})).text == ""
