import functools

import pytest

from tests.support.checkpoints.qwen3_tts import write_checkpoint
from tests.support.teacher_forcing import load_engine


@pytest.fixture(scope="package")
def checkpoint(tmp_path_factory):
    """A tiny checkpoint for the given settings, written once."""
    return functools.cache(
        lambda **settings: write_checkpoint(tmp_path_factory.mktemp("qwen3-tts"), **settings)
    )


@pytest.fixture(scope="package")
def engine(checkpoint, tmp_path_factory):
    """An engine on such a checkpoint. By default its model never ends the speech."""

    @functools.cache
    def load(precision="int8", size="0b6", ends=False, kind="custom_voice"):
        folder = checkpoint(size=size, ends=ends, kind=kind)
        return load_engine(folder, precision, tmp_path_factory.mktemp("derived"), threads=1)

    return load
