"""Further files of a model, from a package, the hub or a folder."""

import hashlib
import json
import shutil
import sys
import zipfile

import pytest

from antiphon_client import SynthesisConfig
from antiphon_server import config
from antiphon_server.doctor.checks import findings
from antiphon_server.errors import StartError
from antiphon_server.offline.gathering import gather
from antiphon_server.supervision import launches, lockfile
from antiphon_server.supervision.recipes import recipes
from tests.support.harness import Server
from tests.support.scripted import failing

WORDS, NOTES = b"read: red", b"a note"
WHEEL = "makers-1.2-py3-none-any.whl"
MANIFEST = f"""
class = "parted.engine:Parted"
task = "synthesis"
options = {{}}

[parts.dictionary]
purpose = "its makers' dictionary"
package = "makers==1.2"
files = {{ "makers/data/words.txt" = "{hashlib.sha256(WORDS).hexdigest()}" }}

[parts.notes]
purpose = "some notes"
source = "owner/notes"
revision = "{"c" * 40}"
files = {{ "notes.txt" = "{hashlib.sha256(NOTES).hexdigest()}" }}
"""
ENGINE = """
import numpy as np
from antiphon_workers.runtime.synthesis import Finish, Speech, SynthesisEngine, SynthesisInfo

class Parted(SynthesisEngine):
    '''Its text may name a part. It then makes a second of sound for each byte of that.'''

    def __init__(self, context):
        self.context = context
        self.info = SynthesisInfo(
            sample_rate_hz=8000, languages=("en",), voices=("a",), precision="fp32"
        )

    def start(self, request, trace):
        if request.text not in ("dictionary", "notes"):
            return 1
        part = self.context.part(request.text)
        return sum(len((part.folder / name).read_bytes()) for name in part.digests)

    def step(self, rows):
        return [Speech(np.full(8000 * n, 0.1, "f4"), finish=Finish.COMPLETE) for n in rows]
"""


def publish(index, words=WORDS):
    """A release that would fail if it were imported, installed or given its requirements."""
    about = "Name: makers\nVersion: 1.2\nRequires-Python: <3\nRequires-Dist: absent\n"
    with zipfile.ZipFile(index / WHEEL, "w") as wheel:
        wheel.writestr("makers/__init__.py", "raise SystemExit")
        wheel.writestr("makers/data/words.txt", words)
        wheel.writestr("makers-1.2.dist-info/METADATA", f"Metadata-Version: 2.1\n{about}")
        wheel.writestr("makers-1.2.dist-info/WHEEL", "Wheel-Version: 1.0\n")


@pytest.fixture
def path(tmp_path, monkeypatch):
    """A configuration of an engine with two parts. The index has one, the hub's cache the other."""
    files = {
        "engines/parted/__init__.py": "",
        "engines/parted/engine.toml": MANIFEST,
        "engines/parted/engine.py": ENGINE,
        "engines/parted-1.dist-info/METADATA": "Name: parted\nVersion: 1\n",
        "engines/parted-1.dist-info/entry_points.txt": "[antiphon.engines]\nparted = parted\n",
        f"hub/models--owner--notes/snapshots/{'c' * 40}/notes.txt": NOTES.decode(),
        "antiphon.toml": '[models.m]\nengine = "parted"\ncapacity = 1\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "index").mkdir()
    publish(tmp_path / "index")
    monkeypatch.syspath_prepend(tmp_path / "engines")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
    monkeypatch.setenv("ANTIPHON_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))
    return tmp_path / "antiphon.toml"


def prepare(path):
    launch = launches.prepare(*recipes(config.load(path), path), lockfile.read(path))
    launch.verify()
    return launch


def lock(path):
    lockfile.write(path, recipes(config.load(path), path))
    return json.loads(lockfile.path_beside(path).read_bytes())["models"]["m"]["parts"]


def doctor(path, subject):
    return next(f"{v} {detail}" for v, name, detail in findings(path) if name == f"m's {subject}")


def with_no_network(path, folder):
    env = {"PYTHONPATH": str(folder / "engines"), "HF_HUB_OFFLINE": "1"}
    return Server(path, folder, env | {"HF_HUB_CACHE": str(folder / "hub")})


def in_a_folder(path, words=WORDS):
    (file := path.parent / "mine/makers/data/words.txt").parent.mkdir(parents=True)
    file.write_bytes(words)
    path.write_text(path.read_text() + 'parts.dictionary = "mine"\n')
    return file


def test_only_a_packages_data_is_kept_and_then_needs_no_index(path, tmp_path):
    assert doctor(path, "dictionary").startswith("note it is not downloaded from makers==1.2")
    assert set(prepare(path).parts) == {"dictionary", "notes"}
    kept = [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    assert kept == [tmp_path / "cache/parts/makers-1.2/makers/data/words.txt"]
    assert "makers" not in sys.modules

    shutil.rmtree(tmp_path / "index")
    assert prepare(path).absent_parts == {}
    assert doctor(path, "dictionary") == doctor(path, "notes") == "ok 1 verified"


@pytest.mark.parametrize("part", ["dictionary", "notes"])
def test_one_changed_byte_is_refused_by_name(path, part):
    (file,) = prepare(path).parts[part].values()
    file.path.write_bytes(b"X" + file.path.read_bytes()[1:])
    with pytest.raises(StartError, match=f"parts.{part}: {file.path} has SHA-256"):
        prepare(path)
    assert doctor(path, part).startswith(f"FAIL parts.{part}: {file.path} has SHA-256")
    with pytest.raises(StartError, match=str(file.path)):
        gather(path, path.parent / "site")


def test_a_release_with_other_content_is_refused_and_not_kept(path, tmp_path):
    publish(tmp_path / "index", b"read: rad")
    with pytest.raises(StartError, match=f"parts.dictionary: makers/data/words.txt in {WHEEL}"):
        prepare(path)
    assert not any(file.is_file() for file in (tmp_path / "cache").rglob("*"))


def test_a_folder_needs_a_lock_only_for_files_of_the_users_own(path):
    file = in_a_folder(path)
    assert prepare(path).parts["dictionary"]["makers/data/words.txt"].path == file
    file.write_bytes(b"my own")
    with pytest.raises(StartError, match=r"parts.dictionary: .*`antiphon lock`"):
        prepare(path)
    assert lock(path)["dictionary"]["source"] == "mine"
    assert hashlib.sha256(b"my own").hexdigest() in prepare(path).digests.values()
    file.unlink()
    with pytest.raises(StartError, match=r"there is no makers/data/words.txt in .*mine"):
        prepare(path)


def test_a_lock_from_before_the_parts_holds(path):
    in_a_folder(path)
    lockfile.path_beside(path).write_text('{"version": 1, "models": {"m": {"source": ""}}}')
    assert set(prepare(path).parts) == {"dictionary", "notes"}


def test_a_lock_keeps_a_parts_revision_when_the_engine_pins_another(path, tmp_path):
    in_a_folder(path)
    assert lock(path)["notes"]["revision"] == "c" * 40
    later = MANIFEST.replace("c" * 40, "d" * 40).replace(hashlib.sha256(NOTES).hexdigest(), "0")
    (tmp_path / "engines/parted/engine.toml").write_text(later)
    assert prepare(path).parts["notes"]["notes.txt"].path.read_bytes() == NOTES


def test_a_misspelt_part_is_named(path):
    path.write_text(path.read_text() + 'parts.dictonary = "mine"\n')
    with pytest.raises(StartError, match=r"unknown key parts.dictonary; did you mean 'dictionary'"):
        prepare(path)


def test_an_index_that_lacks_it_does_not_stop_a_start_but_stops_a_fetch(path, tmp_path, caplog):
    (tmp_path / "index" / WHEEL).unlink()
    assert list(prepare(path).absent_parts) == ["dictionary"]
    assert "pip can't fetch makers==1.2" in caplog.text
    with pytest.raises(StartError, match=r"parts.dictionary: pip can't fetch makers==1.2"):
        gather(path, tmp_path / "site")


def test_an_offline_site_starts_without_it_and_what_needs_it_says_how_to_get_it(path, tmp_path):
    with with_no_network(path, tmp_path) as server:
        server.wait_ready()
        assert server.client.synthesize("notes", SynthesisConfig()).profile.audio_seconds == 6
        with failing("INVALID_ARGUMENT", "INVALID_INPUT", "'dictionary'", "`antiphon fetch`"):
            server.client.synthesize("dictionary")
    assert "downloading" not in server.log


def test_a_fetched_folder_serves_its_parts_with_no_network(path, tmp_path):
    gather(path, tmp_path / "bundle")
    for gone in ("index", "cache", "hub"):
        shutil.rmtree(tmp_path / gone)
    site = (tmp_path / "bundle").rename(tmp_path / "site") / "antiphon.toml"
    assert doctor(site, "dictionary") == "ok 1 verified"
    with with_no_network(site, tmp_path) as server:
        server.wait_ready()
        assert server.client.synthesize("dictionary").profile.audio_seconds == len(WORDS)
        assert set(server.worker().plan.digests) == {
            "parts/dictionary/makers/data/words.txt",
            "parts/notes/notes.txt",
        }
