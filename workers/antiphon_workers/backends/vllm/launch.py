"""The environment and the arguments that vLLM starts with: its device, memory and threads."""

import difflib
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from antiphon_workers.runtime.engine import EngineContext, SetupError

_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    # A fork of this process would inherit gRPC's threads and CUDA's state.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",
    # One process on one host has no peers, so nothing needs to listen beyond loopback.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    # vLLM would otherwise take every core, whatever the budget in OMP_NUM_THREADS.
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}

_CPU_DEFAULTS = {"dtype": "float32", "enforce_eager": True, "kv_cache_memory_bytes": 1 << 30}

_VERIFIED = "only the model's verified files are loaded; set `source`"
_ONE_DEVICE = "a worker has one device; set `device` and `replicas`"
_RESERVED = {
    "model": _VERIFIED,
    "tokenizer": _VERIFIED,
    "hf_config_path": _VERIFIED,
    "load_format": _VERIFIED,
    "trust_remote_code": "no remote code is run",
    "gpu_memory_utilization": "it follows from the model's `gpu_ram`",
    "device_ids": _ONE_DEVICE,
    "tensor_parallel_size": _ONE_DEVICE,
    "pipeline_parallel_size": _ONE_DEVICE,
    "data_parallel_size": _ONE_DEVICE,
}


def claim_device(device: str) -> None:
    """Set this process up for vLLM on `device`, before vLLM is imported or weights are loaded."""
    os.environ.update(_ENVIRONMENT)
    if device == "cpu":
        # The model then runs in vLLM's engine process, as on a GPU, and not in yet another one
        # that exists for binding threads. `AsyncLLM` keeps its engine process either way.
        os.environ["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
        return
    import torch

    index = torch.device(device).index or 0
    if not torch.cuda.is_available() or index >= torch.cuda.device_count():
        raise SetupError(
            f"this model runs on {device}, but torch {torch.__version__} finds no such GPU; "
            'to run on the CPU, set device = "cpu" and use a CPU build of vLLM'
        )
    # vLLM's process takes the first GPU that it sees, so it must see one only. CUDA reads the
    # variable once, as it starts: start it first, and `device` keeps its meaning in this process.
    torch.cuda.set_device(index)
    torch.cuda.init()
    os.environ["CUDA_VISIBLE_DEVICES"] = visible_gpu(index, os.environ.get("CUDA_VISIBLE_DEVICES"))


def visible_gpu(index: int, visible: str | None) -> str:
    """What the host calls the GPU that has this index under CUDA_VISIBLE_DEVICES."""
    return str(index) if visible is None else visible.split(",")[index].strip()


def memory_share(reserved_bytes: int, own_bytes: int, total_bytes: int) -> float:
    """The fraction of its GPU that vLLM may use, after the engine's `own_bytes` beside it."""
    if not own_bytes < reserved_bytes <= total_bytes:
        raise SetupError(
            f"the model's gpu_ram is {reserved_bytes / 2**30:.1f} GiB; it must exceed the "
            f"{own_bytes / 2**30:.1f} GiB that the engine uses outside vLLM, and fit in the "
            f"GPU's {total_bytes / 2**30:.1f} GiB"
        )
    return (reserved_bytes - own_bytes) / total_bytes


def engine_arguments(
    context: EngineContext, model: Path, defaults: Mapping[str, Any], known: Collection[str]
) -> dict[str, Any]:
    """The configuration's `options.vllm` over the engine's `defaults`. vLLM takes `known`."""
    configured = context.options["vllm"]
    for name in configured:
        if name in _RESERVED:
            raise SetupError(f"options.vllm.{name} can't be set: {_RESERVED[name]}")
        if name not in known:
            hint = "".join(
                f"; did you mean {n}?" for n in difflib.get_close_matches(name, known, 1)
            )
            raise SetupError(f"options.vllm.{name} is not one of vLLM's engine arguments{hint}")
    return {
        "model": str(model),
        "load_format": "safetensors",
        "disable_log_stats": True,
        **(_CPU_DEFAULTS if context.device == "cpu" else {}),
        **defaults,
        **configured,
    }
