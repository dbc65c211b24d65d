import pytest

from antiphon_server import config
from antiphon_server.errors import StartError
from antiphon_server.supervision import lockfile
from antiphon_server.supervision.recipes import recipes

CLEAN = """\
listen = "127.0.0.1:50051"

[budget]
host_ram = "16GiB"

[models.narrator]  # café
engine = "piper"
python = "envs/a/bin/python"
options = { voices = ["en_US-john-medium"] }
"""


def load(tmp_path, data):
    (path := tmp_path / "antiphon.toml").write_bytes(data)
    loaded = config.load(path)
    return loaded, [recipe.options for recipe in recipes(loaded, path)]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace('"piper"', '"Piper"').replace("16GiB", "16 gib").encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN.encode())


def test_paths_are_beside_the_file_and_gb_is_decimal(tmp_path):
    loaded, _ = load(tmp_path, CLEAN.replace("16GiB", "16 GB").encode())
    assert loaded.models["narrator"].python == tmp_path / "envs/a/bin/python"
    assert loaded.budget.host_ram == 16 * 10**9


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("listen", "Listen", "unknown key Listen; did you mean 'listen'"),
        ("python =", "replica = 2\npython =", "models.narrator.replica; did you mean 'replicas'"),
        ("host_ram", "hostram", "budget.hostram; did you mean 'host_ram'"),
        ("listen =", "max_hotwords = 1\nlisten =", r"max_hotwords belongs in \[limits\]"),
        ("voices", "voice", "options.voice; did you mean 'voices'"),
        ('["en_US-john-medium"]', "3", "options.voices must be a list"),
        ('"piper"', '"pipper"', "models.narrator: unknown engine 'pipper'; did you mean 'piper'"),
        ("16GiB", "lots", "budget.host_ram"),
        ("python =", "replicas = 0\npython =", "models.narrator.replicas"),
        ('"piper"', "piper", "not valid TOML.*line 7"),
        ('"piper"', "“piper”", r"line 7.*engine = \\u201cpiper"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(tmp_path, old, new, message):
    with pytest.raises(StartError, match=message):
        load(tmp_path, CLEAN.replace(old, new).encode())


def test_a_legacy_encoding_is_named(tmp_path):
    with pytest.raises(StartError, match="save it as UTF-8"):
        load(tmp_path, CLEAN.encode("cp1252"))


def test_a_voice_with_no_digest_is_named(tmp_path):
    (path := tmp_path / "antiphon.toml").write_text(CLEAN.replace("john", "John"))
    (recipe,) = recipes(config.load(path), path)
    with pytest.raises(StartError, match=r"en_US-John-medium\.onnx in rhasspy.*antiphon lock"):
        lockfile.model_digests(recipe, lockfile.Lock())
