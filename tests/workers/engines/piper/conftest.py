import pytest

from antiphon_workers.engines.piper.engine import PiperEngine
from tests.support.harness import model_context
from tests.workers.engines.piper.speaking import HIGH, MEDIUM


@pytest.fixture(scope="session")
def context():
    return model_context("piper", threads=1, voices=[MEDIUM, HIGH])


@pytest.fixture(scope="session")
def engine(context):
    return PiperEngine(context)
