"""The settings in a released Spark-TTS folder."""

import math
from dataclasses import dataclass
from pathlib import Path

import yaml

from antiphon_workers.engines.spark_tts.bicodec.encoder import MelConfig
from antiphon_workers.engines.spark_tts.tokens import GLOBAL_TOKENS
from antiphon_workers.engines.spark_tts.windows import SAMPLE_RATE_HZ, SAMPLES_PER_TOKEN
from antiphon_workers.runtime.engine import SetupError


@dataclass(frozen=True)
class Layout:
    rates: tuple[int, ...]
    """The vocoder's upsampling factors."""
    levels: tuple[int, ...]
    """The values that each digit of a global token takes."""
    mel: MelConfig
    voice_samples: int
    """The length of the clip that global tokens are taken from."""
    normalize_volume: bool

    @classmethod
    def read(cls, folder: Path) -> "Layout":
        """Refuse a codec that differs from the released one in more than its sizes."""
        try:
            top = yaml.safe_load((folder / "config.yaml").read_bytes())
            codec = yaml.safe_load((folder / "BiCodec/config.yaml").read_bytes())["audio_tokenizer"]
            speaker, prenet = codec["speaker_encoder"], codec["prenet"]
            ratios = prenet.get("sample_ratios", []) + codec["encoder"].get("sample_ratios", [])
            fixed = {
                "sample_rate": (top["sample_rate"], SAMPLE_RATE_HZ),
                "the product of rates": (math.prod(codec["decoder"]["rates"]), SAMPLES_PER_TOKEN),
                "token_num": (speaker["token_num"], GLOBAL_TOKENS),
                "fsq_num_quantizers": (speaker["fsq_num_quantizers"], 1),
                "each of sample_ratios": (max(ratios, default=1), 1),
                "use_tanh_at_final": (prenet.get("use_tanh_at_final", False), False),
            }
            voice_tokens = int(top["ref_segment_duration"] * SAMPLE_RATE_HZ) // SAMPLES_PER_TOKEN
            layout = cls(
                rates=tuple(codec["decoder"]["rates"]),
                levels=tuple(speaker["fsq_levels"]),
                mel=MelConfig(**codec["mel_params"]),
                voice_samples=voice_tokens * SAMPLES_PER_TOKEN,
                normalize_volume=top["volume_normalize"],
            )
        except (KeyError, TypeError, yaml.YAMLError) as error:
            raise SetupError(
                f"config.yaml or BiCodec/config.yaml is not as Spark-TTS releases it: {error!r}"
            ) from error
        for name, (found, supported) in fixed.items():
            if found != supported:
                raise SetupError(f"in the model's configuration {name} must be {supported}")
        return layout
