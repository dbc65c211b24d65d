"""These tests run under the engine's interpreter, beside the package's own `TTS` class."""

import os
from pathlib import Path

import pytest

from antiphon_workers.engines.gpt_sovits.engine import GptSovitsEngine
from tests.heavy.sovits.in_process.speaking import context


@pytest.fixture(scope="session")
def models():
    return Path(os.environ["SOVITS_MODELS"]).absolute()


@pytest.fixture(scope="session")
def engine(models):
    return GptSovitsEngine(context(models, voices=["low"]))


@pytest.fixture(scope="session")
def peer(models, engine, tmp_path_factory):
    from gsv_tts.TTS import TTS

    # It downloads whichever of these folders is missing. The front ends are already loaded.
    folder = tmp_path_factory.mktemp("peer")
    (folder / "g2p").mkdir()
    for name in ("chinese-hubert-base", "chinese-roberta-wwm-ext-large", "sv"):
        (folder / name).symlink_to(models / "GPT_SoVITS" / "pretrained_models" / name)
    return TTS(models_dir=folder, device="cpu", always_load_cnhubert=True, always_load_sv=True)


@pytest.fixture
def copy(models, tmp_path):
    """A folder of links to the models' files, any of which a test may replace."""
    for path in filter(Path.is_file, models.rglob("*")):
        link = tmp_path / path.relative_to(models)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    return tmp_path
