import pytest

from tests.support.checkpoints.parakeet import write_checkpoint
from tests.workers.engines.parakeet.listening import load


@pytest.fixture(scope="package")
def checkpoint(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("parakeet"))


@pytest.fixture(scope="package")
def engine(checkpoint, tmp_path_factory):
    return load(checkpoint, tmp_path_factory.mktemp("derived"))
