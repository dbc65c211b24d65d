"""`antiphon fetch` loses nothing that is already in its folder."""

import errno
import shutil

import pytest

from antiphon_server import config
from antiphon_server.errors import StartError
from antiphon_server.offline.gathering import gather
from antiphon_server.supervision import launches, lockfile
from antiphon_server.supervision.recipes import recipes
from tests.support.scripted import model


def configure(folder, weights):
    (folder / "weights").mkdir(exist_ok=True)
    (folder / "weights/model.bin").write_bytes(weights)
    (path := folder / "antiphon.toml").write_text(model("m", source="weights"))
    lockfile.write(path, recipes(config.load(path), path))
    return path


def served(site):
    path = site / "antiphon.toml"
    launch = launches.prepare(*recipes(config.load(path), path), lockfile.read(path))
    launch.verify()
    return launch.files["model.bin"].path.read_bytes()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_second_fetch_replaces_what_the_first_wrote(tmp_path):
    gather(configure(tmp_path, b"old"), tmp_path / "site")
    gather(configure(tmp_path, b"new"), tmp_path / "site")
    assert served(tmp_path / "site") == b"new"


@pytest.mark.parametrize("fetched_before", [False, True])
@pytest.mark.parametrize("name", ["antiphon.toml", "antiphon.lock", "models/m/model.bin"])
def test_a_file_that_it_did_not_write_stays(tmp_path, name, fetched_before):
    path, site = configure(tmp_path, b"old"), tmp_path / "site"
    if fetched_before:
        gather(path, site)
    (site / name).parent.mkdir(parents=True, exist_ok=True)
    with (site / name).open("a") as file:
        file.write('[auth]\ntokens_file = "tokens"\n')
    before = contents(site)
    with pytest.raises(StartError, match=f"{site / name} would be replaced"):
        gather(configure(tmp_path, b"new"), site)
    assert contents(site) == before


def test_a_full_disk_leaves_the_folder_as_it_was(tmp_path, monkeypatch):
    def half_a_model(source, target, copy=shutil.copyfile):
        copy(source, target)
        if target.name == "model.bin":
            target.write_bytes(b"n")
            raise OSError(errno.ENOSPC, "No space left on device")

    gather(configure(tmp_path, b"old"), site := tmp_path / "site")
    before = contents(site)
    monkeypatch.setattr(shutil, "copyfile", half_a_model)
    gather(configure(tmp_path, b"old"), site)  # which has nothing to copy
    with pytest.raises(StartError, match="No space left"):
        gather(configure(tmp_path, b"new"), site)
    assert contents(site) == before
    assert served(site) == b"old"
