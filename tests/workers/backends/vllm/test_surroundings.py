"""What a worker does before vLLM starts, with a stand-in for torch that has two GPUs."""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from antiphon_workers.backends.vllm import surroundings
from antiphon_workers.runtime.engine import EngineContext, SetupError


@pytest.fixture
def torch():
    torch = mock.Mock()
    torch.cuda.device_count.return_value = 2
    torch.device.return_value.index = 1
    with mock.patch.dict(sys.modules, torch=torch), mock.patch.dict(os.environ, clear=True):
        yield torch


def context(cache, device="cuda:1", **digests):
    return EngineContext(Path(), digests, {}, 1, cache, device)


@pytest.mark.parametrize(("visible", "expected"), [(None, "1"), ("4, MIG-ab", "MIG-ab")])
def test_vllm_sees_only_the_models_gpu(torch, tmp_path, visible, expected):
    if visible:
        os.environ["CUDA_VISIBLE_DEVICES"] = visible
    surroundings.claim_device(context(tmp_path))
    assert os.environ["CUDA_VISIBLE_DEVICES"] == expected


def test_a_start_needs_no_toolkit_and_no_home_folder(torch, tmp_path):
    os.environ |= {"PATH": "/bin", "TRITON_CACHE_DIR": str(tmp_path / "chosen")}
    surroundings.claim_device(context(tmp_path))
    assert os.environ["VLLM_USE_FLASHINFER_SAMPLER"] == "0"
    assert shutil.which("python") == str(Path(sys.executable).with_name("python"))
    assert os.environ["TRITON_CACHE_DIR"] == str(tmp_path / "chosen")
    for variable in ("FLASHINFER_WORKSPACE_BASE", "VLLM_CACHE_ROOT"):
        assert os.environ[variable] == str(tmp_path / "vllm")


def test_only_a_gpu_needs_a_cache_that_can_be_written(torch, tmp_path):
    (blocked := tmp_path / "file").touch()
    surroundings.claim_device(context(blocked, "cpu"))
    with pytest.raises(SetupError, match="set ANTIPHON_CACHE"):
        surroundings.claim_device(context(blocked))


@pytest.mark.parametrize(("capability", "lacks"), [((7, 5), True), ((8, 0), False)])
def test_bfloat16_came_with_capability_8(torch, tmp_path, capability, lacks):
    torch.cuda.get_device_capability.return_value = capability
    assert surroundings.lacks_bfloat16(context(tmp_path)) == lacks
    assert not surroundings.lacks_bfloat16(context(tmp_path, "cpu"))


def test_the_models_path_follows_its_digests_and_leads_to_the_workers_own_files(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    paths = []
    for worker, digest in [("first", "aa"), ("second", "aa"), ("third", "bb")]:
        (folder := tmp_path / worker).mkdir()
        paths.append(surroundings.lasting_path(context(tmp_path, weights=digest), folder))
        assert paths[-1].resolve() == folder
    assert paths[0] == paths[1] != paths[2]
