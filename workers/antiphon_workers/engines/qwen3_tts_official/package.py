"""Imports the makers' package without the dependencies that only its 25 Hz tokenizer calls.

Those are sox, which wants a program of the same name, and torchaudio, whose wheels don't load
beside a CPU build of torch. Empty modules stand in for them during the import, and no longer.
"""

import importlib
import sys
from types import ModuleType

_NEVER_CALLED = ("sox", "torchaudio", "torchaudio.compliance", "torchaudio.compliance.kaldi")


def import_qwen_tts() -> ModuleType:
    # transformers looks for torchaudio as it loads, and must not find the stand-in.
    importlib.import_module("transformers.processing_utils")
    absent = [name for name in _NEVER_CALLED if name not in sys.modules]
    sys.modules.update({name: ModuleType(name) for name in absent})
    try:
        return importlib.import_module("qwen_tts")
    finally:
        for name in absent:
            del sys.modules[name]
