"""Running the graphs: audio to memory, and tokens to logits."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from antiphon_workers.backends.onnx import int8
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.engines.whisper.checkpoint import HEAD_WIDTH
from antiphon_workers.models import Floats
from antiphon_workers.models.spectrum import HOP_SAMPLES, power_spectrum
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ

POSITION_SAMPLES = 2 * HOP_SAMPLES
"""The audio that one position of the encoder stands for: 20 ms."""

WINDOW_POSITIONS = 1500
"""Whisper was trained on windows of 30 s, and loses its way at the end of a shorter one."""

SILENT_POSITIONS = 50
"""The padding that a short window holds: 1 s. The rest of the window is the same for everybody."""

LEAD_POSITIONS = 10
"""Silence put before the audio. Whisper mishears a word that starts in its very first frames."""

PADDING_STRIDE = 10
"""Neighbouring positions of padding are nearly alike, so one stands for this many."""


@dataclass(frozen=True)
class Memory:
    """An encoded utterance, as the decoder's inputs."""

    inputs: dict[str, Floats]
    audio_positions: int

    @property
    def seconds(self) -> float:
        return self.audio_positions * POSITION_SAMPLES / SAMPLE_RATE_HZ

    def within(self, start: int, end: int) -> "Memory":
        """With the audio outside these samples hidden from the decoder."""
        log_weights = self.inputs["log_weights"].copy()
        heard = log_weights[LEAD_POSITIONS : LEAD_POSITIONS + self.audio_positions]
        heard[: start // POSITION_SAMPLES] = heard[end // POSITION_SAMPLES :] = -np.inf
        return Memory(self.inputs | {"log_weights": log_weights}, self.audio_positions)


@dataclass(frozen=True)
class Pass:
    """What the decoder made of some tokens."""

    hidden: Floats
    """(tokens, width)"""
    attention: Floats
    """(alignment heads, tokens, positions of the audio)"""
    cache: list[Floats]
    """Each layer's keys and values for all tokens so far, (heads, tokens, 64)."""


class Model:
    """Encodes the whole window for each utterance, until `shorten_window` is called."""

    def __init__(self, folder: Path, threads: int) -> None:
        load = functools.partial(open_session, threads=threads, settings=int8.session_settings())
        self._mel, self._memory, self._decoder, self._logits = (
            load(folder / f"{name}.onnx") for name in ("mel", "memory", "decoder", "logits")
        )
        self._encoder = [load(path) for path in sorted(folder.glob("encoder-*.onnx"))]
        self._tokens = np.load(folder / "tokens.npy")
        self._positions = np.load(folder / "positions.npy")
        self._memory_names = [output.name for output in self._memory.get_outputs()]
        self.encoder_parts = len(self._encoder)
        self.vocabulary_size = len(self._tokens)
        self.max_tokens = len(self._positions)
        heads = self._tokens.shape[1] // HEAD_WIDTH
        self._no_cache = [np.zeros((heads, 0, HEAD_WIDTH), np.float32)] * len(self._memory_names)
        self._padding = self._no_cache
        self._min_positions = WINDOW_POSITIONS

    def shorten_window(self, speech: Samples) -> None:
        """Encode one whole window, to stand in for the padding of every utterance."""
        x = self._padded_mel(speech, WINDOW_POSITIONS)
        for part in range(self.encoder_parts):
            x = self.encode(part, x)
        self._padding = self._memory.run(None, {"x": x[:, PADDING_STRIDE // 2 :: PADDING_STRIDE]})
        self._min_positions = len(speech) // POSITION_SAMPLES

    def mel(self, audio: Samples) -> Floats:
        audio = np.pad(audio, (LEAD_POSITIONS * POSITION_SAMPLES, 0))
        positions = max(len(audio) // POSITION_SAMPLES + SILENT_POSITIONS, self._min_positions)
        positions = min(positions + -positions % PADDING_STRIDE, WINDOW_POSITIONS)
        return self._padded_mel(audio, positions)

    def encode(self, part: int, x: Floats) -> Floats:
        y: Floats = self._encoder[part].run(None, {"x": x})[0]
        return y

    def remember(self, encoded: Floats, samples: int) -> Memory:
        positions = encoded.shape[1]
        inputs = {
            name: np.concatenate([own, padding[:, positions // PADDING_STRIDE :]], axis=1)
            for name, own, padding in zip(
                self._memory_names,
                self._memory.run(None, {"x": encoded}),
                self._padding,
                strict=True,
            )
        }
        # Added to the attention scores, so that padding draws as much attention as all of it would.
        log_weights = np.zeros(inputs["k0"].shape[1], np.float32)
        log_weights[positions:] = np.log(PADDING_STRIDE)
        return Memory(inputs | {"log_weights": log_weights}, -(-samples // POSITION_SAMPLES))

    def decode(self, memory: Memory, tokens: Sequence[int], cache: Sequence[Floats] = ()) -> Pass:
        cache = cache or self._no_cache
        start, end = cache[0].shape[1], cache[0].shape[1] + len(tokens)
        inputs = {
            f"past_{name}": past for name, past in zip(self._memory_names, cache, strict=True)
        }
        inputs["x"] = (self._tokens[list(tokens)] + self._positions[start:end])[None]
        inputs["mask"] = np.triu(np.full((len(tokens), end), -np.inf, np.float32), start + 1)
        hidden, attention, *present = self._decoder.run(None, inputs | memory.inputs)
        return Pass(
            hidden[0], attention[:, :, LEAD_POSITIONS:][:, :, : memory.audio_positions], present
        )

    def logits(self, hidden: Floats) -> Floats:
        logits: Floats = self._logits.run(None, {"x": hidden})[0]
        return logits

    def _padded_mel(self, audio: Samples, positions: int) -> Floats:
        power = power_spectrum(np.pad(audio, (0, positions * POSITION_SAMPLES - len(audio))))
        mel: Floats = self._mel.run(None, {"power": power})[0]
        return mel
