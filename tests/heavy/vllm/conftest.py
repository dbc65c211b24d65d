"""These tests run under the interpreter that `make test-vllm` builds."""

import pytest
import torch

from tests.heavy.vllm.checkpoint import Checkpoint


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    torch.set_num_threads(1)  # At this size more threads only wait for each other.
    return Checkpoint(tmp_path_factory.mktemp("spark-tts"))
