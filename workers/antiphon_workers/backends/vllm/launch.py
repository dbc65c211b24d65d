"""The arguments that vLLM starts with, and its share of a GPU."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from antiphon_workers.backends.vllm import options
from antiphon_workers.runtime.engine import EngineContext, SetupError

_CPU_DEFAULTS = {"dtype": "float32", "enforce_eager": True, "kv_cache_memory_bytes": 1 << 30}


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
    if refusal := options.refusal(configured, lambda: known):
        raise SetupError(refusal)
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
