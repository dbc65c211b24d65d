import pytest

from antiphon_server.config import Config, ModelConfig
from antiphon_server.supervision import lockfile
from antiphon_server.supervision.recipes import recipes


@pytest.mark.parametrize("name", ["qwen3-tts", "qwen3-tts-official"])
def test_the_default_model_has_a_shipped_digest_for_every_file(name):
    (recipe,) = recipes(Config(models={"model": ModelConfig(engine=name)}), None)
    digests = lockfile.model_digests(recipe, lockfile.Lock())
    assert set(digests.files) == set(recipe.engine.manifest.files)
