"""The makers' inference code, as packaged in `spark-tts-lib`."""

import sys
from pathlib import Path
from unittest import mock

import numpy as np
import torch

# It needs torchaudio's mel spectrogram, which is plain Python. torchaudio's extension doesn't load
# beside a CPU build of torch, so both live outside the path that vLLM and the worker import from.
sys.path.append(_FOLDER := str(Path(sys.prefix) / "reference"))
sys.modules["torchaudio._extension"] = mock.MagicMock(_IS_TORCHAUDIO_EXT_AVAILABLE=False)

from spark_tts_lib import SparkTTS  # noqa: E402
from spark_tts_lib.models import bicodec  # noqa: E402

sys.path.remove(_FOLDER)  # Processes that vLLM spawns inherit the path.

__all__ = ["SparkTTS", "bicodec", "snr_db", "whole_decode"]


def whole_decode(codec, voice, semantic):
    return codec.detokenize(torch.tensor([semantic]), torch.tensor([[voice]]))[0, 0].numpy()


def snr_db(audio, expected):
    """Against the varying part of `expected`: a random codec's offset would flatter the figure."""
    assert audio.shape == expected.shape
    return 10 * np.log10(np.var(expected) / max(np.mean((audio - expected) ** 2), 1e-20))
