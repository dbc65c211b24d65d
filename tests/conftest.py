import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    default = Path(__file__).parents[2] / "shared" / "corpus"
    folder = Path(os.environ.get("ANTIPHON_CORPUS", default))
    if not folder.is_dir():
        pytest.skip(f"no corpus of recordings at {folder}; set ANTIPHON_CORPUS to use one")
    return folder
