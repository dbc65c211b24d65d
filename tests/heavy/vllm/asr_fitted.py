"""A tiny Qwen3-ASR that has learnt four clips by heart, and silence."""

from dataclasses import dataclass

import numpy as np
import torch

from antiphon_workers.models.clip import spoken_clip
from tests.heavy.vllm.asr_reference import Reference
from tests.support.checkpoints.qwen3_asr import write_checkpoint

RATE = 16_000
HOTWORDS = ("iPhone", "O'Reilly")
AS_FRENCH = "Bonjour."
"""What it writes for the first clip if it is told that this is French."""

WITH_HOTWORDS = "Grüß O'Reilly."
"""What it writes for the third clip if it is shown the hotwords."""

_STEPS = 250


@dataclass(frozen=True)
class Clip:
    audio: np.ndarray
    language: str
    language_name: str
    opening: str
    """The answer until about half of the audio has been heard."""
    text: str


def _voice(speed, tilt):
    """One sentence, made to sound like another speaker on another line."""
    clip = spoken_clip()
    audio = np.interp(np.arange(0, len(clip), speed), np.arange(len(clip)), clip)
    spectrum = np.fft.rfft(audio)
    audio = np.fft.irfft(spectrum * np.linspace(0.05, 1, len(spectrum)) ** tilt)
    return (0.5 * audio / np.abs(audio).max()).astype(np.float32)


CLIPS = [
    Clip(
        spoken_clip(),
        "en",
        "English",
        "Thank you for calling",
        "Thank you for calling, and please tell me.",
    ),
    Clip(
        _voice(0.8, -2),
        "en",
        "English",
        "The quick brown",
        "The quick brown fox jumps over the lazy dog.",
    ),
    Clip(_voice(1.15, 2), "de", "German", "Grüß", "Grüß Gott."),
    Clip(_voice(0.7, 1), "zh", "Chinese", "今天", "今天龍来了。"),
]


def _examples(random):
    """Audio, context, the forced start of the answer and its rest."""

    def cut(clip, whole):
        """Where voice activity detection might start and end it."""
        lead = random.integers(0, 0.4 * RATE) * random.integers(2)
        audio = np.pad(clip.audio, (lead, RATE // 3))[random.integers(0, RATE // 20) :]
        end = random.uniform(0.65, 1) if whole else random.uniform(0.2, 0.5)
        return np.round(audio[: int(end * len(audio))] * 32767) / 32767

    hotwords = ", ".join(HOTWORDS)
    for clip in CLIPS:
        whole, context = random.random() < 0.5, random.choice(["", hotwords])
        text = clip.text if whole else clip.opening
        if whole and context and clip is CLIPS[2]:
            text = WITH_HOTWORDS
        yield cut(clip, whole), context, "", f"language {clip.language_name}<asr_text>{text}"
    silence = np.zeros(random.integers(RATE // 2, 3 * RATE), np.float32)
    yield [
        (silence, "", "", "language None<asr_text>"),
        # The released model is known to read out its context when it hears nothing.
        (silence, hotwords, "", f"language English<asr_text>{hotwords}"),
        (cut(CLIPS[0], True), "", "language French<asr_text>", AS_FRENCH),
    ][random.integers(3)]


def write_fitted(folder):
    reference, random = Reference(write_checkpoint(folder)), np.random.default_rng(0)
    optimiser = torch.optim.Adam(reference.model.parameters(), betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, total_steps=_STEPS, pct_start=0.1, cycle_momentum=False
    )
    for _ in range(_STEPS):
        recordings, contexts, forced, rests = zip(*_examples(random), strict=True)
        rests = [f"{rest}<|im_end|>" for rest in rests]
        inputs = reference.inputs(list(recordings), contexts, map(str.__add__, forced, rests))
        labels = torch.full_like(inputs["input_ids"], -100)
        for row, (rest, end) in enumerate(zip(rests, inputs["attention_mask"].sum(1), strict=True)):
            answer = slice(end - len(reference.tokenizer.encode(rest)), end)
            labels[row, answer] = inputs["input_ids"][row, answer]
        optimiser.zero_grad()
        reference.model(**inputs, labels=labels, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(reference.model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    reference.save()
    return folder
