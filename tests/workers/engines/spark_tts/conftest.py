import pytest

from antiphon_workers.engines.spark_tts.tokens import Vocabulary
from tests.workers.engines.spark_tts.tokenizer import make_tokenizer


@pytest.fixture(scope="session")
def tokenizer():
    return make_tokenizer(semantic_codes=128, global_codes=64)


@pytest.fixture(scope="session")
def vocabulary(tokenizer, tmp_path_factory):
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    tokenizer.save(str(path))
    return Vocabulary(path)
