"""What both interpreters know of the random models: where they are, and two made-up speakers."""

import io
import wave
from dataclasses import dataclass

import numpy as np

RATE_HZ = 32000
GPT = "GPT_weights_v2Pro/random-e15.ckpt"
FULL_SOVITS = "SoVITS_weights_v2/full_e8_s200.pth"
TEXTS = [
    "こんにちは。",
    "今日はいい天気ですね。",
    "駅まで歩いて十分です。",
    "もう一度お願いします。",
    "ありがとう、また明日。",
]


def sovits_path(version):
    return f"SoVITS_weights_{version}/random_e8_s200.pth"


@dataclass(frozen=True)
class Speaker:
    pitch_hz: int
    seconds: float
    text: str

    @property
    def pcm(self):
        """A buzz whose pitch and loudness wander, in a little noise."""
        time = np.arange(int(self.seconds * RATE_HZ)) / RATE_HZ
        buzz = self.pitch_hz * (time + 0.02 * np.sin(9 * time)) % 1 - 0.5
        noise = np.random.default_rng(self.pitch_hz).normal(0, 0.01, len(time))
        return ((buzz * np.sin(self.pitch_hz / 20 * time) + noise) * 16000).astype("<i2")


LOW = Speaker(110, 1.5, "おはようございます。")
HIGH = Speaker(260, 1.1, "はじめまして。")


def wav(speaker):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, RATE_HZ, 0, "NONE", ""))
        writer.writeframes(speaker.pcm.tobytes())
    return file.getvalue()
