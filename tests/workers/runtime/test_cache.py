import pytest

from antiphon_workers.runtime.cache import derived
from antiphon_workers.runtime.engine import EngineContext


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
