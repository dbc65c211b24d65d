"""What was written against a release, or stored with one, still works.

Each folder here holds what one release gave. Nothing in them is ever edited.
"""

import json
import re
from pathlib import Path

import pytest

from antiphon_server import config
from antiphon_server.errors import Reason
from antiphon_server.supervision import lockfile
from antiphon_server.supervision.recipes import recipes
from tests.release import surface, wire
from tests.release.documents import leaves, shape
from tests.support.commands import antiphon
from tests.support.harness import serve

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/surface.txt"))
assert RELEASES
WITHDRAWN = tuple(re.findall(r"^[^#\s].*", (HERE / "withdrawn.txt").read_text(), re.M))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def missing(record, present):
    """The record's facts that no longer hold, but for the names that were withdrawn on purpose."""
    gone = set(record.read_text().splitlines()) - set(present)
    return sorted(fact for fact in gone if not fact.startswith(WITHDRAWN))


@pytest.fixture(scope="module")
def wire_facts(tmp_path_factory):
    return set(wire.facts(tmp_path_factory.mktemp("wire")))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("profile")
    with serve('models.m = { engine = "scripted", capacity = 2 }', folder) as server:
        arguments = ["--text=Hi.", "--concurrency=1", "--repeats=1", "--warmups=0", "--json=-"]
        return json.loads(antiphon("profile", *arguments, server=server.address).stdout)


def test_its_names_flags_and_keys_remain(release):
    assert missing(release / "surface.txt", surface.facts()) == []


@pytest.mark.parametrize("record", sorted(HERE.glob("*/wire.txt")), ids=lambda p: p.parent.name)
def test_its_routes_frames_metrics_and_spans_remain(record, wire_facts):
    assert missing(record, wire_facts) == []


def test_the_guard_names_what_is_removed(release, monkeypatch):
    names = {"antiphon_workers.runtime.trace.timer", "antiphon_client.Client.list_models"}
    for name in names:
        monkeypatch.delattr(name)
    assert names < set(missing(release / "surface.txt", surface.facts()))


def test_a_withdrawn_name_is_gone_and_has_its_upgrade_step():
    changelog = (HERE.parents[1] / "CHANGELOG.md").read_text()
    assert [name for name in WITHDRAWN if name not in changelog] == []
    assert [fact for fact in surface.facts() if fact.startswith(WITHDRAWN)] == []


def test_its_errors_keep_their_codes(release):
    released = json.loads((release / "errors.json").read_bytes())
    assert released.items() <= {r.name: r.code.name for r in Reason}.items()


def test_its_configuration_means_the_same(release):
    loaded = config.load(release / "antiphon.toml").model_dump_json()
    now = set(leaves(json.loads(loaded.replace(f"{release}/", ""))))
    assert set(leaves(json.loads((release / "configuration.json").read_bytes()))) - now == set()


def test_its_lock_still_pins_every_engines_files(release):
    path = release / "antiphon.toml"
    lock = lockfile.read(path)
    pinned = {
        r.name: lockfile.model_digests(r, lock).files for r in recipes(config.load(path), path)
    }
    stored = json.loads(lockfile.path_beside(path).read_bytes())["models"]
    assert pinned == {name: model["files"] for name, model in stored.items()}


def test_a_profile_report_has_all_that_its_reports_had(release, report):
    stored = json.loads((release / "profile.json").read_bytes())
    assert report["version"] == stored["version"]
    assert shape(stored) - shape(report) == set()
