"""What was written against a release, or stored with one, still works.

Each folder here holds what one release gave. Nothing in them is ever edited.
"""

import json
from pathlib import Path

import pytest

from antiphon_server import config
from antiphon_server.errors import Reason
from antiphon_server.supervision import lockfile
from antiphon_server.supervision.recipes import recipes
from tests.release.surface import facts
from tests.support.commands import antiphon
from tests.support.harness import serve

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/surface.txt"))
assert RELEASES


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def leaves(value, path=""):
    """Each value of a JSON document, with the keys that lead to it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from leaves(inner, f"{path}[]")
    else:
        yield path, value


def test_its_names_flags_and_keys_remain(release):
    released = (release / "surface.txt").read_text().splitlines()
    assert sorted(set(released) - set(facts())) == []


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


def test_a_profile_report_has_all_that_its_reports_had(release, tmp_path):
    def shape(report):
        return {
            (path, "number" if type(value) in (int, float) else type(value).__name__)
            for path, value in leaves(report)
            if value is not None
        }

    stored = json.loads((release / "profile.json").read_bytes())
    with serve('models.m = { engine = "scripted", capacity = 2 }', tmp_path) as server:
        arguments = ["--text=Hi.", "--concurrency=1", "--repeats=1", "--warmups=0", "--json=-"]
        report = json.loads(antiphon("profile", *arguments, server=server.address).stdout)
    assert report["version"] == stored["version"]
    assert shape(stored) - shape(report) == set()
