import pytest

from antiphon_workers.engines.parakeet.checkpoint import read_shape
from antiphon_workers.engines.parakeet.vocabulary import Vocabulary
from tests.support.checkpoints.parakeet import write_checkpoint
from tests.workers.engines.parakeet.listening import load


@pytest.fixture(scope="package")
def checkpoint(tmp_path_factory):
    return write_checkpoint(tmp_path_factory.mktemp("parakeet"))


@pytest.fixture(scope="package")
def engine(checkpoint, tmp_path_factory):
    return load(checkpoint, tmp_path_factory.mktemp("derived"))


@pytest.fixture(scope="package")
def shape(checkpoint):
    return read_shape(checkpoint)


@pytest.fixture(scope="package")
def vocabulary(checkpoint, shape):
    return Vocabulary(checkpoint, shape.tokens)
