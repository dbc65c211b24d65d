"""The arguments that vLLM starts with, and its share of a GPU."""

import difflib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from antiphon_workers.runtime.engine import EngineContext, SetupError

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
        # vLLM would keep 4 GiB of the features of audio that never comes again.
        "mm_processor_cache_gb": 0,
        **(_CPU_DEFAULTS if context.device == "cpu" else {}),
        **defaults,
        **configured,
    }
