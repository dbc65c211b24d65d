"""The manual's configurations load, its links hold, and its tables are complete."""

import re

import pytest

from antiphon_server import config
from antiphon_server.errors import Reason
from antiphon_server.records.stages import Stage
from antiphon_server.supervision.recipes import recipes
from tests.manual.pages import PAGES, ROOT, blocks

ENGINE_FILES = "docs/changing/adding-an-engine.md"


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml") and p != ENGINE_FILES])
def test_example_configurations_load(tmp_path, page):
    for example in blocks(page, "toml"):
        (path := tmp_path / "antiphon.toml").write_text(example)
        assert recipes(config.load(path), path)


def test_links_lead_somewhere():
    for page in (ROOT / name for name in PAGES):
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in anchors, (page, target)


def test_the_index_leads_to_every_page():
    index = (ROOT / "docs/README.md").read_text() + (ROOT / "README.md").read_text()
    assert [page for page in PAGES if f"{page.removeprefix('docs/')})" not in index] == []


def test_the_readmes_picture_is_there():
    (picture,) = re.findall(r'<img src="(.*?)"', (ROOT / "README.md").read_text())
    assert (ROOT / picture).read_bytes().startswith(b"\x89PNG")


def test_every_key_and_stage_is_documented():
    manual = "".join((ROOT / page).read_text() for page in PAGES)
    tables = (config.ModelConfig, config.Budget, config.Limits)
    names = [key for table in tables for key in table.model_fields] + list(Stage)
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_the_table_of_errors_is_the_servers():
    page = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", (ROOT / "docs/using/api.md").read_text()).lower()
    (table,) = (part for part in page.split("\n\n") if "| `invalid_argument` |" in part)
    rows = [f"| `{r.code.name}` | `{r.name}` | {r.meaning} |".lower() for r in Reason]
    assert sorted(re.findall(r"^\| `[a-z_]+` \| `[a-z_]+` \| .*", table, re.M)) == sorted(rows)


def test_the_diagram_has_every_folder():
    page = (ROOT / "docs/changing/architecture.md").read_text()
    diagram = page.split("```")[1]
    packages = ("server/antiphon_server", "workers/antiphon_workers", "client/antiphon_client")
    folders = [path.parent.name for p in packages for path in (ROOT / p).glob("*/__init__.py")]
    assert {"calls", "engines", "cli"} <= set(folders)
    assert [name for name in folders if f"{name}/" not in diagram] == []
