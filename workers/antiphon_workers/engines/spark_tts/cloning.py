"""A reference recording's tokens, remembered by its digest."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2Model

from antiphon_workers.engines.spark_tts.bicodec import encoder
from antiphon_workers.engines.spark_tts.bicodec.weights import Weights
from antiphon_workers.engines.spark_tts.layout import Layout
from antiphon_workers.engines.spark_tts.windows import SAMPLE_RATE_HZ
from antiphon_workers.runtime.engine import RequestError, Samples, SetupError
from antiphon_workers.runtime.synthesis import Reference
from antiphon_workers.runtime.trace import Trace

MIN_SECONDS = 0.5
MAX_TRANSCRIBED_SECONDS = 30
"""All of a transcribed recording goes through wav2vec 2.0 in one step, and into every prompt."""

_CACHE_ENTRIES = 512
_FEATURE_LAYERS = (11, 14, 16)
"""BiCodec was trained on the mean of these hidden states of wav2vec 2.0."""


class Cloner:
    def __init__(self, folder: Path, layout: Layout, weights: Weights, device: str) -> None:
        self._layout = layout
        self._weights = weights
        self._device = device
        self._cache: OrderedDict[tuple[str, str], list[int]] = OrderedDict()
        folder = folder / "wav2vec2-large-xlsr-53"
        self._extractor = Wav2Vec2FeatureExtractor.from_pretrained(folder)
        model, report = Wav2Vec2Model.from_pretrained(
            folder, dtype=torch.float32, weights_only=True, output_loading_info=True
        )
        # transformers would fill the gaps with noise. The mask embedding serves training only.
        if missing := sorted(set(report["missing_keys"]) - {"masked_spec_embed"}):
            raise SetupError(f"the checkpoint in {folder.name}/ lacks the tensor {missing[0]}")
        # One layer more than is read stays, because the last hidden state alone is normalised.
        del model.encoder.layers[max(_FEATURE_LAYERS) + 1 :]
        self._wav2vec = model.to(device)

    def voice(self, reference: Reference, trace: Trace) -> list[int]:
        """The global tokens."""
        if len(reference.audio) < MIN_SECONDS * SAMPLE_RATE_HZ:
            raise RequestError(f"reference.audio must last at least {MIN_SECONDS} s")
        return self._cached(self._encode_voice, reference, trace)

    def speech(self, reference: Reference, trace: Trace) -> list[int]:
        """The semantic tokens."""
        if len(reference.audio) > MAX_TRANSCRIBED_SECONDS * SAMPLE_RATE_HZ:
            raise RequestError(
                f"with reference.text, reference.audio may last {MAX_TRANSCRIBED_SECONDS} s at "
                "most; shorten both, or leave the text out"
            )
        return self._cached(self._encode_speech, reference, trace)

    def _cached(
        self, encode: Callable[[Samples], list[int]], reference: Reference, trace: Trace
    ) -> list[int]:
        key = encode.__name__, reference.digest
        if key not in self._cache:
            with trace.timer("reference_encode"), torch.inference_mode():
                audio = reference.audio
                self._cache[key] = encode(_level(audio) if self._layout.normalize_volume else audio)
            if len(self._cache) > _CACHE_ENTRIES:
                self._cache.popitem(last=False)
        self._cache.move_to_end(key)
        return self._cache[key]

    def _encode_voice(self, audio: Samples) -> list[int]:
        # A short recording is repeated to fill the clip.
        clip = torch.from_numpy(np.resize(audio, self._layout.voice_samples)).to(self._device)
        return encoder.global_tokens(self._weights, clip, self._layout.mel, self._layout.levels)

    def _encode_speech(self, audio: Samples) -> list[int]:
        inputs = self._extractor(audio, sampling_rate=SAMPLE_RATE_HZ, return_tensors="pt")
        outputs = self._wav2vec(inputs.input_values.to(self._device), output_hidden_states=True)
        features = torch.stack([outputs.hidden_states[layer] for layer in _FEATURE_LAYERS]).mean(0)
        return encoder.semantic_tokens(self._weights, features)


def _level(audio: Samples) -> Samples:
    """Bring the loud samples to 0.2, by the rule and the limits of the makers' inference code."""
    magnitudes = np.sort(np.abs(audio))
    peak = float(magnitudes[-1])
    gain = 0.1 / max(peak, 1e-3) if peak < 0.1 else 1.0
    audible = magnitudes[magnitudes > 0.01]
    if len(audible) > 10:
        loud = float(audible[int(0.9 * len(audible)) : int(0.99 * len(audible))].mean())
        gain = min(gain * min(max(0.2 / loud, 0.1), 10), 1 / peak)
    return audio * np.float32(gain)
