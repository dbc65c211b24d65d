"""`antiphon transcribe` on many files."""

import json
import os
import signal
import subprocess
import wave

import av
import numpy as np
import pytest

from antiphon_client.cli.folders import plan
from antiphon_client.cli.receipts import FILE_NAME
from antiphon_client.cli.transcript import Format
from tests.support.commands import ANTIPHON, antiphon
from tests.support.harness import eventually
from tests.support.scripted import model, order, scripted_server, speech


def record(path, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, 2, 16_000, 0, "NONE", ""))
        file.writeframes(np.repeat(np.frombuffer(speech(0), "<i2"), channels).tobytes())
    return path


def names(folder):
    return sorted(
        str(path.relative_to(folder))
        for path in folder.rglob("*")
        if path.is_file() and path.name != FILE_NAME
    )


def test_a_folder_is_heard_once_past_a_bad_file_and_not_again(scripted, tmp_path):
    calls, out = tmp_path / "calls", tmp_path / "out"
    record(calls / "a.WAV"), record(calls / "May 2.1/b.c.wav"), record(calls / ".hidden/c.wav")
    for name in "bad.mp3", "._a.wav", "cover.png":
        (calls / name).write_text("not audio")
    command = ["transcribe", calls, "--output-dir", out, "--format=text", "--format=json"]
    before = {call.request_id for call in scripted.client.list_requests()}

    first = antiphon(*command, server=scripted.address, status=1)
    assert names(out) == ["May 2.1/b.c.json", "May 2.1/b.c.txt", "a.json", "a.txt"]
    assert (out / "a.txt").read_text() == json.loads((out / "a.json").read_text())["text"] + "\n"
    assert len({call.request_id for call in scripted.client.list_requests()} - before) == 3
    *_, summary, cause, total = first.stderr.splitlines()
    assert "[3/3 files" in first.stderr and first.stdout == b""
    assert summary.startswith("2 transcribed") and "1 not taken for recordings (.png)" in summary
    assert "bad.mp3" in cause and "INVALID_AUDIO" in cause and "1 file could not" in total

    record(calls / "bad.mp3")
    (out / "a.txt").write_text("corrected")
    (out / "a.json").unlink()
    second = antiphon(*command, server=scripted.address)
    assert "2 transcribed" in second.stderr and "1 skipped as already done" in second.stderr
    assert (out / "a.txt").read_text() == "corrected" and (out / "a.json").exists()


def outputs(paths, folder=None):
    result = plan(paths, [Format.TEXT], folder)
    return [recording.outputs[Format.TEXT] for recording in result.recordings], result


def test_no_two_recordings_share_a_transcript(tmp_path):
    x, y, out = tmp_path / "x", tmp_path / "y", tmp_path / "out"
    files = [record(path) for path in (x / "A.mp3", x / "a.wav", y / "a.wav")]
    expected = [out / "x/A.mp3.txt", out / "x/a.wav.txt", out / "y/a.txt"]
    assert outputs([x, y, files[2]], out)[0] == outputs(files, out)[0] == expected
    assert outputs(files[1:2])[0] == [x / "a.wav.txt"]
    assert outputs([record(x / "a.wav.flac")])[0] == [x / "a.wav.flac.txt"]
    assert outputs([record(y / "a.wav.flac")])[0] == [y / "a.wav.txt"]


def test_links_are_followed_once_and_a_missing_file_is_a_failure(tmp_path):
    record(tmp_path / "elsewhere/a.wav")
    (calls := tmp_path / "calls").mkdir()
    (calls / "linked").symlink_to(tmp_path / "elsewhere")
    (calls / "loop").symlink_to(calls)
    due, result = outputs([calls, tmp_path / "absent.wav"])
    assert due == [calls / "linked/a.txt"]
    assert result.failures == {tmp_path / "absent.wav": "No such file or directory"}


def test_subtitles_name_the_channel(scripted, tmp_path):
    options = ["--separate-channels", "--format=srt", "--format=vtt"]
    antiphon("transcribe", record(tmp_path / "a.wav", 2), *options, server=scripted.address)
    for name in "a.srt", "a.vtt":
        text = (tmp_path / name).read_text()
        assert text.count("\n[0] ") == text.count("\n[1] ") == text.count("-->") / 2 > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([".", "-o", "all.txt"], "--output-dir"),
        (["empty"], "there is no recording in empty"),
        ([".", "--model=nobody"], "UNKNOWN_MODEL"),
        ([".", *(f"--hotword=w{n}" for n in range(501))], "at most 500"),
        ([".", f"--hotword={'w' * 300}"], "a hotword has 300 bytes"),
    ],
)
def test_a_mistake_is_reported_once(scripted, tmp_path, arguments, message):
    record(tmp_path / "a.wav"), record(tmp_path / "b.wav"), (tmp_path / "empty").mkdir()
    done = antiphon("transcribe", *arguments, server=scripted.address, cwd=tmp_path, status=1)
    assert done.stderr.count(message) == 1
    assert names(tmp_path) == ["a.wav", "b.wav"]


def test_a_starting_model_is_waited_for_and_ctrl_c_stops_the_files_in_flight(tmp_path):
    memo = tmp_path / "memo.m4a"  # Its index is at its end, so it must be sent whole.
    with av.open(record(tmp_path / "a.wav")) as source, av.open(memo, "w") as target:
        stream = target.add_stream("aac", rate=16_000, layout="mono")
        for frame in [*source.decode(), None]:
            target.mux(stream.encode(frame))
    calls = tmp_path / "calls"
    for name in "abcde":
        record(calls / f"{name}.wav")
    hang = order(tmp_path, "ears", "hang-in-load")
    with scripted_server(tmp_path, model("ears", "scripted-asr"), ready=False) as server:
        eventually(lambda: not hang.exists())
        command = [ANTIPHON, "transcribe", "--server", server.address]
        arguments = [*command, memo, "--output-dir=out"]
        with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE) as process:
            assert b"waiting for the model 'ears'" in process.stderr.readline()
            os.kill(server.worker().pid, signal.SIGKILL)
            assert b"1 transcribed" in process.stderr.read()
        assert (tmp_path / "out/memo.txt").read_text().startswith("word0")
        again = antiphon(*arguments[1:], cwd=tmp_path)  # now that the model is ready
        assert "1 skipped" in again.stderr

        earlier = len(server.client.list_requests())
        order(tmp_path, "ears", "hang")
        with subprocess.Popen([*command, calls, "--jobs=3"]) as process:
            eventually(lambda: len(server.client.list_requests()) == earlier + 3)
            process.send_signal(signal.SIGINT)
            assert process.wait() == 130
        assert len(server.client.list_requests()) == earlier + 3
    assert len(list(calls.iterdir())) == 5
