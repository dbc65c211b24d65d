"""Speakers, written forms and masking, as each front end and the command line offer them."""

import base64
import json
import re
import wave

import av
import numpy as np
import openai
import pytest
import riva.client
from openai.types.audio import TranscriptionDiarized, TranscriptionTextSegmentEvent

from antiphon_client.cli.receipts import FILE_NAME
from tests.support.commands import antiphon
from tests.support.http import (
    END,
    events_in,
    frames,
    http_server,
    openai_client,
    send,
    wav,
    websocket,
)
from tests.support.scripted import model, speech

pytestmark = pytest.mark.slow

WHISPER = '[models.whisper]\nengine = "whisper"\ncapacity = 1\n'
PAUSE = np.zeros(24_000, "<i2")


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    tables = "[riva]\nenabled = true\n", model("ears", "scripted-asr"), WHISPER
    with http_server(tmp_path_factory.mktemp("node"), *tables) as server:
        yield server


@pytest.fixture(scope="module")
def sdk(node):
    with openai_client(node) as client:
        yield client


@pytest.fixture(scope="module")
def asr(node):
    auth = riva.client.Auth(uri=node.address)
    with auth.channel:
        yield riva.client.ASRService(auth)


@pytest.fixture(scope="module")
def files(corpus, tmp_path_factory):
    """One reader and then another, mixed and on two channels, and other words of the second."""
    folder, readers = tmp_path_factory.mktemp("recordings"), []
    for name in "long-260-123286.flac", "long-7021-79759.flac":
        with av.open(corpus / "speech" / name) as file:
            samples = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
        readers.append(samples[30 * 16_000 :])
    first, second = (np.append(reader[: 4 * 16_000], PAUSE) for reader in readers)
    (folder / "talk.wav").write_bytes(wav(np.append(first, second).tobytes()))
    (folder / "bo.wav").write_bytes(wav(readers[1][12 * 16_000 : 20 * 16_000].tobytes()))
    with wave.open(str(folder / "call.wav"), "wb") as file:
        file.setparams((2, 2, 16_000, 0, "NONE", ""))
        file.writeframes(np.stack([np.append(0 * first, second), np.append(first, 0 * second)], 1))
    return folder


def base64_of(file):
    return base64.b64encode(file.read_bytes()).decode()


def in_turn(speakers):
    return list(dict.fromkeys(speakers))


def test_diarized_json_names_a_known_speaker_whole_or_streamed(sdk, files):
    asked = {
        "model": "gpt-4o-transcribe-diarize",
        "file": (files / "talk.wav").read_bytes(),
        "response_format": "diarized_json",
        "chunking_strategy": "auto",
        "known_speaker_names": ["Bo"],
        "known_speaker_references": [f"data:audio/wav;base64,{base64_of(files / 'bo.wav')}"],
    }
    reply = sdk.audio.transcriptions.with_raw_response.create(**asked)
    whole = TranscriptionDiarized.model_validate_json(reply.content)
    assert in_turn(segment.speaker for segment in whole.segments) == ["A", "Bo"]
    assert " ".join(segment.text for segment in whole.segments) == whole.text

    *events, done = sdk.audio.transcriptions.create(**asked, stream=True)
    deltas, segments = events[::2], events[1::2]
    assert all(isinstance(segment, TranscriptionTextSegmentEvent) for segment in segments)
    assert [s.model_dump() for s in segments] == [s.model_dump() for s in whole.segments]
    assert [delta.segment_id for delta in deltas] == [segment.id for segment in segments]
    assert "".join(delta.delta for delta in deltas) == done.text == whole.text


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        ({"speaker_count": 99}, "speaker_count can't be 99"),
        ({"channel_names": ["Ada", "Bo"]}, "channel_names"),
        ({"mask_numbers": True, "language": "de"}, "German"),
        (
            {"known_speaker_names": ["Bo"], "known_speaker_references": ["data:;base64,AAAA"]},
            "known_speaker_references[0]: ",
        ),
    ],
)
def test_an_error_names_openais_field(sdk, extra, words):
    with pytest.raises(openai.BadRequestError) as caught:
        sdk.audio.transcriptions.create(
            model="ears", file=wav(speech(0)), response_format="diarized_json", extra_body=extra
        )
    assert words in caught.value.body["message"]
    assert "speakers." not in caught.value.body["message"]


def test_http_and_the_command_write_the_same_named_subtitles(node, sdk, files):
    named = {"channel_names": ["Caller", "Agent"]}
    over_http = sdk.audio.transcriptions.create(
        model="ears", file=files / "call.wav", response_format="srt", extra_body=named
    )
    options = "--channel-names", "Caller, Agent", "--format=srt"
    done = antiphon("transcribe", files / "call.wav", *options, server=node.address)
    assert done.stdout.decode() == over_http
    assert in_turn(re.findall(r"^(\w+): ", over_http, re.MULTILINE)) == ["Agent", "Caller"]


@pytest.mark.parametrize(
    ("options", "speakers"),
    [
        (["--speakers"], ["A", "B"]),
        (["--speakers", "1"], ["A"]),
        (["--speaker", "Bo=bo.wav"], ["A", "Bo"]),
    ],
)
def test_the_command_writes_a_dialogue(node, files, options, speakers):
    done = antiphon("transcribe", *options, "talk.wav", server=node.address, cwd=files)
    lines = done.stdout.decode().splitlines()
    assert [re.match(r"\[00:00:0\d\] (\w+): word0", line)[1] for line in lines] == speakers


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--speakers=0", "--speakers can't be '0'"),
        ("--speakers=99", "--speakers can't be 99"),
        ("--channel-names=A,B", "--channel-names has 2"),
        (f"--speaker=Bo={__file__}", "--speaker Bo: "),
        ("--speaker=bo.wav", "NAME=FILE"),
        ("--speaker=Bo=none.wav", "none.wav: No such file"),
    ],
)
def test_a_bad_option_is_explained(node, files, option, words):
    done = antiphon("transcribe", option, "talk.wav", server=node.address, cwd=files, status=1)
    assert words in done.stderr


def test_a_result_is_known_by_its_voices_and_its_masking(node, files, tmp_path):
    def run(*options, status=0):
        arguments = files / "bo.wav", "--output-dir", tmp_path, "--hotword=4111", *options
        return antiphon("transcribe", *arguments, server=node.address, status=status).stderr

    result, voice = tmp_path / "bo.txt", tmp_path / "voice.wav"
    run()
    assert "4111" in result.read_text()
    run("--mask-numbers")
    assert "4111" not in result.read_text()
    for recording, outcome in ("bo", "1 transcribed"), ("bo", "1 skipped"), ("talk", "1 transc"):
        voice.write_bytes((files / f"{recording}.wav").read_bytes())
        assert outcome in run(f"--speaker=Bo={voice}")
    (tmp_path / FILE_NAME).unlink()
    assert "no receipt" in run("--mask-numbers", status=1)


def test_the_socket_takes_a_known_speaker_and_masks(node, files):
    known = {"name": "Bo", "audio": base64_of(files / "bo.wav")}
    config = {"speakers": {"known": [known]}, "maskNumbers": True, "hotwords": ["4111"]}
    with websocket(node, "/antiphon/v1/recognize") as socket:
        send(socket, {"config": config}, (files / "talk.wav").read_bytes(), END)
        finals = events_in(frames(socket), "transcript")
    assert in_turn(final["speaker"] for final in finals if final["text"]) == ["A", "Bo"]
    assert "4111" not in json.dumps([final["text"] for final in finals])


def test_rivas_words_have_speaker_tags_from_one(asr, files):
    config = riva.client.RecognitionConfig(model="whisper", language_code="en-US")
    riva.client.add_speaker_diarization_to_config(config, True, 8)
    (result,) = asr.offline_recognize((files / "talk.wav").read_bytes(), config).results
    assert in_turn(word.speaker_tag for word in result.alternatives[0].words) == [1, 2]


@pytest.mark.parametrize(
    ("language", "verbatim", "start"),
    [
        ("en-US", False, "$25 "),
        ("en-US", True, "twenty five dollars "),
        ("de-DE", False, "twenty five dollars "),
        ("multi", False, "twenty five dollars "),
    ],
)
def test_riva_writes_numbers_unless_verbatim_or_in_another_language(asr, language, verbatim, start):
    config = riva.client.RecognitionConfig(
        language_code=language,
        verbatim_transcripts=verbatim,
        speech_contexts=[{"phrases": ["twenty five dollars word"]}],
    )
    (result,) = asr.offline_recognize(wav(speech(0)), config).results
    assert result.alternatives[0].transcript.startswith(start)
