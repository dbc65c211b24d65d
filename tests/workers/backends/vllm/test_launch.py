from pathlib import Path

import pytest

from antiphon_workers.backends.vllm import launch
from antiphon_workers.runtime.engine import EngineContext, SetupError

GIB = 1 << 30


def arguments(configured, device="cuda:0"):
    context = EngineContext(Path(), {}, {"vllm": configured}, 1, Path(), device)
    known = ["dtype", "max_num_seqs", "model", "trust_remote_code"]
    return launch.engine_arguments(context, Path("LLM"), {"max_num_seqs": 64}, known)


def test_vllm_gets_the_reservation_less_what_the_engine_keeps():
    assert launch.memory_share(8 * GIB, 3 * GIB, 20 * GIB) == 0.25


@pytest.mark.parametrize("reserved", [2 * GIB, 24 * GIB])
def test_a_reservation_that_cannot_work_is_refused(reserved):
    with pytest.raises(SetupError, match="gpu_ram"):
        launch.memory_share(reserved, 3 * GIB, 20 * GIB)


def test_configured_arguments_win_over_defaults():
    assert arguments({})["max_num_seqs"] == 64
    assert arguments({"max_num_seqs": 4})["max_num_seqs"] == 4
    assert arguments({"dtype": "bfloat16"}, "cpu")["dtype"] == "bfloat16"


def test_vllm_keeps_no_features():
    assert arguments({})["mm_processor_cache_gb"] == 0


def test_cpu_defaults_stay_off_the_gpu():
    assert arguments({}, "cpu")["enforce_eager"]
    assert "enforce_eager" not in arguments({})


@pytest.mark.parametrize(
    ("name", "cause"),
    [("model", "verified"), ("trust_remote_code", "remote"), ("max_seqs", "mean max_num_seqs")],
)
def test_reserved_and_unknown_arguments_are_refused(name, cause):
    with pytest.raises(SetupError, match=cause):
        arguments({name: 1})
