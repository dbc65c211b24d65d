"""What `antiphon transcribe` does again, and what it never loses."""

import os
import shutil
import time
import wave
from pathlib import Path

import pytest

from antiphon_client.cli import bulk
from antiphon_client.cli.receipts import FILE_NAME
from antiphon_client.cli.transcript import Format
from tests.support.commands import antiphon
from tests.support.scripted import speech

ONE, TWO = 1, 2
"""Sentences in a recording, and so lines in its result."""


def record(path, sentences=ONE, dated=None):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(speech(*[1] * (sentences - 1), 0))
    if dated:
        os.utime(path, (dated, dated))
    return path


def typed(path, dated=None):
    (path := Path(path)).parent.mkdir(exist_ok=True)
    path.write_text("typed")
    if dated:
        os.utime(path, (dated, dated))
    return path


def lines(path):
    return len(Path(path).read_text().splitlines())


@pytest.fixture
def run(scripted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        return antiphon("transcribe", *arguments, server=scripted.address, status=status).stderr

    return run


def test_a_result_is_not_taken_for_that_of_another_recording(run):
    record("calls/1.wav", ONE), record("calls/mon/1.wav", TWO), record("tue/1.wav", ONE)
    run("calls/mon", "--output-dir=out")
    assert "the result of" in run("tue", "--output-dir=out", status=1)
    assert lines("out/1.txt") == TWO
    assert "2 transcribed" in run("calls", "--output-dir=out")
    assert (lines("out/1.txt"), lines("out/mon/1.txt")) == (ONE, TWO)


@pytest.mark.parametrize("dated", [1, time.time() + 1e7], ids=["past", "future"])
def test_a_recording_that_has_changed_is_done_again_whatever_its_date(run, dated):
    record("a.wav", ONE, dated)
    run(".")
    assert "1 skipped" in run(".")
    record("a.wav", TWO, dated)
    run(".")
    assert lines("a.txt") == TWO


def test_a_copy_or_a_new_date_is_no_change(run):
    record("calls/a.wav")
    run("calls", "--output-dir=out")
    corrected = typed("out/a.txt")
    shutil.copytree("calls", "moved", copy_function=shutil.copy)
    assert "1 skipped" in run("moved", "--output-dir=out")
    noted = Path("out", FILE_NAME).read_text()
    assert "1 skipped" in run("moved", "--output-dir=out", "--model=listener", "--jobs=1")
    assert (corrected.read_text(), Path("out", FILE_NAME).read_text()) == ("typed", noted)


def test_other_settings_redo_a_result_unless_it_is_corrected(run):
    record("a.wav"), record("b.wav")
    run(".")
    corrected = typed("a.txt")
    said = run(".", "--hotword=Zanzibar", status=1)
    assert (
        "1 transcribed" in said and "a.txt has been corrected, but the model or an option" in said
    )
    assert corrected.read_text() == "typed"
    assert "Zanzibar" not in Path(FILE_NAME).read_text()


def test_corrections_outlive_a_new_recording_and_even_overwrite(run):
    record("a.wav"), record("b.wav")
    run(".", "--output-dir=out")
    corrected = typed("out/a.txt", dated=1)
    record("a.wav", TWO)
    assert "the recording has changed" in run(".", "--output-dir=out", status=1)
    assert corrected.read_text() == "typed"
    assert "2 transcribed" in run(".", "--output-dir=out", "--overwrite")
    assert lines(corrected) == TWO
    assert [path.read_text() for path in Path("out").glob("*.bak")] == ["typed"]


def test_what_is_typed_during_a_run_is_kept(run, monkeypatch):
    record("a.wav")
    recognize = bulk.recognize
    monkeypatch.setattr(bulk, "recognize", lambda *given: typed("a.txt") and recognize(*given))
    assert "was changed while" in run(".", status=1)
    assert Path("a.txt").read_text() == "typed"


@pytest.mark.parametrize("place", [".", "out"])
def test_a_file_with_no_receipt_is_never_replaced_unasked(run, place):
    options = ["--output-dir=out"] * (place == "out")
    record("done.wav", dated=1), record("redone.wav"), record("future.wav", dated=time.time() + 1e7)
    files = [
        typed(f"{place}/done.txt"),
        *(typed(f"{place}/{n}.txt", 9) for n in ("redone", "future")),
    ]
    said = run(".", *options, status=1)
    assert (
        ("1 skipped" in said) == (place == ".") and "no receipt" in said and "--overwrite" in said
    )
    assert said.count("is older than the recording") == 2
    assert [file.read_text() for file in files] == ["typed"] * 3
    assert "3 transcribed" in run(".", *options, "--overwrite")
    assert [path.read_text() for path in Path(place).glob("*.bak")] == ["typed"] * 3


def test_an_earlier_releases_results_are_kept_if_they_have_their_recordings_words(run):
    command = ["calls", "--output-dir=out", *(f"--format={form}" for form in Format)]
    record("calls/1.wav"), record("calls/2.wav")
    run(*command)
    Path("out", FILE_NAME).unlink()
    Path("out/1.txt").write_text(Path("out/1.txt").read_text().capitalize() + "Yes.")
    Path("out/2.txt").write_text("This was said in another folder's call, on Monday.")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    Path("out/2.txt").rename("aside")
    assert "7 with no receipt had their recordings' words" in run(*command)
    assert "2 skipped" in run(*command)
    assert "has been corrected" in run("calls/1.wav", "--output-dir=out", "--hotword=a", status=1)

    Path("out", FILE_NAME).unlink(), Path("aside").replace("out/2.txt")
    assert "2.txt has no receipt, and its words are not" in run(*command, status=1)
    assert {path: path.read_bytes() for path in before} == before


def test_naming_a_corrected_result_as_the_output_keeps_a_copy(run):
    record("a.wav")
    run(".")
    run("a.wav", "-o", "a.txt")
    typed("a.txt")
    assert "copied to a.txt.1.bak" in run("a.wav", "-o", "a.txt")
    assert Path("a.txt.1.bak").read_text() == "typed"


def test_a_receipt_that_was_cut_short_spoils_no_other(run):
    record("a.wav")
    Path(FILE_NAME).write_bytes(b'[1]\n\xff\n{"result": "a.t')
    run(".")
    assert "no receipt" not in run(".")


def test_a_named_pipe_holds_nothing_up(run):
    record("a.wav"), record("b.wav")
    os.mkfifo("pipe.wav"), os.mkfifo("b.txt")
    said = run(".", status=1)
    assert "1 transcribed" in said and "(pipe or device)" in said and "b.txt is in the way" in said
    assert "pipe.wav: it is a pipe" in run("a.wav", "pipe.wav", status=1)


def test_a_recording_that_is_cut_off_gives_its_words_and_a_warning(run):
    path = record("a.wav", TWO)
    path.write_bytes(path.read_bytes()[:-4001])
    assert "a.wav: the audio is cut off after" in run(".")
    assert lines("a.txt") == TWO
