"""Which weights may be given less than the 30 s window that Whisper was trained on."""

from antiphon_workers.runtime.engine import EngineContext, SetupError

MEASURED = {
    "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395": "openai/whisper-tiny",
    "07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b": "openai/whisper-base",
}
"""The SHA-256 of each model.safetensors that `benchmarks.whisper_sizes` finds no worse for it.
A name or a size proves nothing: a fine-tune has both, and other weights."""


def is_short(context: EngineContext) -> bool:
    window = context.options["window"]
    if window not in ("auto", "short", "full"):
        raise SetupError(f'options.window is {window!r}; choose "auto", "short" or "full"')
    if window == "auto":
        return context.digests.get("model.safetensors") in MEASURED
    return bool(window == "short")
