"""Which keys `options.vllm` may have.

`antiphon doctor` runs this file under the worker's interpreter, so it imports nothing of ours.
"""

import dataclasses
import difflib
import sys
from collections.abc import Callable, Collection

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


def known_arguments() -> list[str]:
    from vllm import AsyncEngineArgs

    return [field.name for field in dataclasses.fields(AsyncEngineArgs)]


def refusal(names: Collection[str], known: Callable[[], Collection[str]]) -> str:
    """Why these keys can't be used, or else nothing."""
    for name in names:
        if name in _RESERVED:
            return f"options.vllm.{name} can't be set: {_RESERVED[name]}"
    for name in names:
        if name not in known():
            nearest = difflib.get_close_matches(name, known(), 1)
            hint = f"; did you mean {nearest[0]}?" if nearest else ""
            return f"options.vllm.{name} is not one of vLLM's engine arguments{hint}"
    return ""


if __name__ == "__main__":
    sys.stdout.write(f"\n{refusal(sys.argv[1:], known_arguments)}\n")
