import errno
import importlib
import os
import shutil
import sys

import pytest

from antiphon_workers.runtime.cache import derived
from antiphon_workers.runtime.engine import EngineContext, SetupError


@pytest.fixture
def get(tmp_path):
    def get(digest="aa", build=None):
        def write(folder):
            get.builds += 1
            (folder / "graph").write_text("derived")

        context = EngineContext(tmp_path, {"weights": digest}, {}, 1, tmp_path / "cache")
        return derived(context, "recipe", ["weights"], build or write)

    get.builds = 0
    return get


def test_it_is_built_once_for_each_source(get):
    assert get() == get() != get("bb")
    assert get.builds == 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "graph").write_text("derivee"),
        lambda folder: (folder / "graph").unlink(),
        lambda folder: (folder / "stowaway").touch(),
        lambda folder: (folder / "SHA256SUMS.json").write_text("{"),
    ],
)
def test_a_damaged_cache_is_rebuilt(get, damage):
    damage(get())
    assert (get() / "graph").read_text() == "derived"
    assert get.builds == 2


def test_an_interrupted_build_is_never_used(get):
    def half(folder):
        (folder / "graph").write_text("der")
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        get(build=half)
    assert (get() / "graph").read_text() == "derived"


@pytest.fixture
def builder(tmp_path, monkeypatch):
    """A plug-in's `build`, which writes a constant that it imports from a neighbour."""
    (package := tmp_path / "plug").mkdir()
    (package / "__init__.py").touch()
    (package / "engine.py").write_text(
        "from .sizes import SIZE\ndef build(folder): (folder / 'graph').write_text(SIZE)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(size):
        (package / "sizes.py").write_text(f"SIZE = {size!r}")
        for name in ("plug", "plug.engine", "plug.sizes"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("plug.engine").build

    return load


def test_a_change_to_any_module_that_builds_it_changes_the_key(get, builder):
    assert (get(build=builder("small")) / "graph").read_text() == "small"
    assert (get(build=builder("large")) / "graph").read_text() == "large"


def test_what_other_code_built_is_removed_once_it_is_out_of_use(get, builder):
    old, other_model = get(build=builder("small")), get("bb", build=builder("small"))
    get(build=builder("large"))
    assert old.exists()
    for folder in (old, other_model):
        os.utime(folder, (0, 0))
    assert get(build=builder("large")).exists() and other_model.exists() and not old.exists()


def test_an_intact_cache_needs_no_writing(get, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    folder = get()
    # Permissions don't stop root, but a folder in the lock file's place does.
    (lock := folder.with_name(f"{folder.name}.lock")).unlink()
    lock.mkdir()
    monkeypatch.setattr(os, "utime", refuse)
    assert get() == folder
    shutil.rmtree(folder)
    with pytest.raises(SetupError, match="ANTIPHON_CACHE"):
        get()


def test_a_full_cache_is_named_and_left_no_fuller(get, tmp_path):
    def fill(folder):
        (folder / "graph").write_text("der")
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(SetupError, match=f"{tmp_path}/cache/.*No space left"):
        get(build=fill)
    assert not list(tmp_path.glob("cache/*/graph"))
