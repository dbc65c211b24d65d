"""Every check of `antiphon profile` passes on a sound server, and fails on its own fault."""

import hashlib
import json
import wave

import pytest
import typer

from antiphon_client.cli.profile import profile
from antiphon_client.cli.security import with_security_options
from antiphon_client.cli.terminal import CommandError
from antiphon_client.profiler import abort
from tests.client.faulty_server import CHUNK, RATE, faulty_server
from tests.support.commands import antiphon

DIGEST = hashlib.sha256(CHUNK * 2).hexdigest()
SMALL = ["--text=Hello.", "--mode=stream", "--concurrency=1", "--repeats=2", "--warmups=0"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The report of a small run, made in this process to save the time that a new one takes."""
    monkeypatch.setattr(abort, "_SETTLE_S", 0.01)  # The stand-in's figures are never stale.
    with wave.open(str(tmp_path / "speech.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(CHUNK)
    app = typer.Typer()
    app.command()(with_security_options(profile))

    def run(fault, *extra):
        arguments = [*SMALL, f"--audio={tmp_path}/speech.wav", f"--json={tmp_path}/run.json"]
        error = ""
        with faulty_server(fault) as address:
            try:
                app([*arguments, f"--server={address}", *extra], standalone_mode=False)
            except CommandError as failure:
                error = str(failure)
        report = json.loads((tmp_path / "run.json").read_text())
        assert report["passed"] == (not error)
        return report

    return run


def verdicts(report, passed):
    return {check["name"] for check in report["checks"] if check["passed"] is passed}


def test_a_sound_server_passes_every_check(run):
    report = run("", "--abort-check", f"--expect-sha256={DIGEST.upper()}")
    assert report["passed"]
    assert len(verdicts(report, True)) == len(report["checks"]) == 10


@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ("fails", "completed"),
        ("refuses", "completed"),
        ("truncates", "completed"),
        ("loses time", "stages_add_up"),
        ("is silent", "not_silent"),
        ("loses a chunk", "digest_matches"),
        ("varies", "repeatable"),
        ("is deaf", "words_heard"),
        ("sends stale audio", "abort_nothing_stale"),
        ("keeps working", "abort_work_stopped"),
        ("keeps the slot", "abort_ledger"),
        ("leaks memory", "abort_ledger"),
    ],
)
def test_a_fault_fails_its_own_check_and_no_other(run, fault, check):
    report = run(fault, *["--abort-check"] * check.startswith("abort"))
    assert not report["passed"]
    assert verdicts(report, False) == {check}


def test_one_call_proves_nothing_about_repeats(run):
    assert verdicts(run("varies", "--repeats=1"), None) == {"repeatable"}


def test_a_late_chunk_is_a_gap_and_the_level_does_not_hold(run):
    report = run("stutters", "--repeats=1", "--buffer-ms=0")
    assert report["levels"][0]["streams_with_gaps"] == 1
    assert report["most_live_streams"]["speaker"] == 0


def test_refusals_are_counted_apart_from_failures(run):
    level = run("refuses")["levels"][0]
    assert (level["refused"], level["failed"], level["held"]) == (2, 0, False)


def test_gpu_memory_is_reported_where_there_is_a_gpu(run, capsys, tmp_path):
    report = run("", f"--html={tmp_path}/run.html")
    assert report["samples"][0]["gpu_used_bytes"] == {"gpu:0": 3 * 2**20}
    assert "gpu:0 had at most 3 MiB in use" in capsys.readouterr().out
    assert "gpu:0 in use" in (tmp_path / "run.html").read_text()


def test_another_digest_than_expected_exits_non_zero():
    with faulty_server() as address:
        done = antiphon("profile", *SMALL, "--expect-sha256", "0" * 64, server=address, status=1)
    assert "these checks failed: expected_digest" in done.stderr
    assert DIGEST in done.stdout.decode()
