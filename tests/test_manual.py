"""The manual's examples work, and its tables are complete."""

import os
import re
from pathlib import Path

import pytest

from antiphon_server import config
from antiphon_server.errors import Reason
from antiphon_server.observability.timeline import Stage
from antiphon_server.supervision.recipes import recipes
from tests.harness import serve

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def test_the_example_engine_speaks(tmp_path):
    _, manifest = blocks("docs/engines/adding.md", "toml")
    files = {
        "beeps/__init__.py": "",
        "beeps/engine.toml": manifest,
        "beeps/engine.py": blocks("docs/engines/adding.md", "python")[0],
        "beeps-1.dist-info/METADATA": "Name: beeps\nVersion: 1\n",
        "beeps-1.dist-info/entry_points.txt": "[antiphon.engines]\nbeeps = beeps\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    table = '[models.m]\nengine = "beeps"\noptions.pitch_hz = 880'
    with serve(table, tmp_path, env={"PYTHONPATH": os.fspath(tmp_path)}) as server:
        assert server.client.synthesize("One two three.").profile.audio_seconds == 0.75


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_example_configurations_load_and_links_lead_somewhere(tmp_path, page):
    for example in blocks(page, "toml"):
        if re.search(r"^engine = ", example, re.M):
            (path := tmp_path / "antiphon.toml").write_text(example)
            assert recipes(config.load(path), path)
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_every_key_reason_and_stage_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    tables = (config.ModelConfig, config.Budget, config.Limits)
    names = [key for table in tables for key in table.model_fields]
    names += [reason.name for reason in Reason] + list(Stage)
    assert [name for name in names if f"`{name}`" not in manual] == []
