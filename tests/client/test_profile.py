"""`antiphon profile` against real servers."""

import hashlib
import json
import re
import sys
import wave

from antiphon_client import SynthesisConfig
from antiphon_client.profiler import recordings
from tests.support.commands import antiphon
from tests.support.harness import WITH_PLUGINS


def test_a_sweep_of_both_tasks_is_reported_in_every_form(scripted, speech, tmp_path):
    with wave.open(str(tmp_path / "<clip>.wav"), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes(speech[:32_000])
    pcm = scripted.client.synthesize("Private words.", SynthesisConfig(seed=5)).audio
    done = antiphon(
        *("profile", "--text=Private words.", "--audio=<clip>.wav", "--voice=all", "--seed=5"),
        *("--concurrency=4,1", "--repeats=1", "--warmups=0", "--abort-check"),
        *("--expect-sha256", hashlib.sha256(pcm).hexdigest()),
        *("--json=run.json", "--html=run.html", "--save-wav=run.wav"),
        server=scripted.address,
        cwd=tmp_path,
    )
    written, page = (tmp_path / "run.json").read_text(), (tmp_path / "run.html").read_text()
    report = json.loads(written)
    assert (report["version"], report["passed"], report["error"]) == (1, True, None)
    assert [check["passed"] for check in report["checks"]] == [True] * 10

    levels = report["levels"]
    assert [level["completed"] for level in levels] == [1, 4] * 3
    assert [call["voice"] for call in levels[1]["requests"]] == ["Ada", "Bo", "Kurt", "Ada"]
    assert levels[0]["mean_step_interval_ms"] > 0
    assert levels[-1]["total_ms"]["p50"] >= 1000  # The clip went at speaking pace.
    speaker = [sample["workers"][0] for sample in report["samples"]]
    assert 0 < speaker[-1]["private_bytes"] <= speaker[-1]["rss_bytes"]
    assert any(worker["steps_per_second"] for worker in speaker)
    assert report["status"]["workers"][0]["plan"]["precision"] == "fp32"

    with wave.open(str(tmp_path / "run.wav")) as file:
        assert file.readframes(file.getnframes()) == pcm
    assert page.count('<div class="steps">') == 15
    assert not re.search("<script|<link|src=|href=|<clip>", page)
    assert "&lt;clip&gt;" in page
    assert "Private" not in written + page
    assert "Most live streams" in done.stdout.decode()


def test_it_starts_its_own_server_and_expects_no_repeats_of_a_model_that_varies(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", WITH_PLUGINS["PYTHONPATH"])
    (tmp_path / "antiphon.toml").write_text(
        'models.a = { engine = "scripted", capacity = 4, options = { deterministic = false } }'
    )
    done = antiphon("profile", "--config=antiphon.toml", "--length=short", "--json=-", cwd=tmp_path)
    checks = {check["name"]: check["passed"] for check in json.loads(done.stdout)["checks"]}
    assert (checks["completed"], checks["repeatable"]) == (True, None)


def test_a_run_that_fails_still_writes_its_json(scripted, tmp_path):
    arguments = ["profile", "--model=absent", "--json=run.json", "--save-wav=run.wav"]
    antiphon(*arguments, server=scripted.address, cwd=tmp_path, status=1)
    report = json.loads((tmp_path / "run.json").read_text())
    assert (report["version"], report["passed"]) == (1, False)
    assert "no model absent; it has speaker, listener" in report["error"]
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


def test_a_recording_is_read_without_numpy_which_the_client_alone_lacks(tmp_path, monkeypatch):
    pcm = bytes(range(202)) * 51
    with wave.open(str(tmp_path / "clip.wav"), "wb") as file:
        file.setparams((2, 2, 16_000, 0, "NONE", ""))
        file.writeframes(b"".join(2 * pcm[at : at + 2] for at in range(0, len(pcm), 2)))
    monkeypatch.setitem(sys.modules, "numpy", None)
    assert recordings.load(tmp_path / "clip.wav") == recordings.Audio(pcm, 16_000)
