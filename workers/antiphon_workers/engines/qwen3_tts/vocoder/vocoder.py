"""Turns frames of codes into audio, a few at a time, as if it had decoded them all at once.

A stream's samples are exactly the same however its frames are cut, and whatever is in its batch.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from antiphon_workers.engines.qwen3_tts.codes import Codes
from antiphon_workers.engines.qwen3_tts.vocoder.causal import Past
from antiphon_workers.engines.qwen3_tts.vocoder.convolutions import write_convolutions
from antiphon_workers.engines.qwen3_tts.vocoder.stack import Stack, StackPast
from antiphon_workers.engines.qwen3_tts.vocoder.transformer import (
    MAX_FRAMES,
    Transformer,
    write_transformer,
)
from antiphon_workers.models import Floats
from antiphon_workers.models.tensors import Tensors
from antiphon_workers.runtime.engine import Samples

_REACH_FRAMES = 10
"""The convolutions look back 9.4 frames in all."""

_Run: TypeAlias = Future[tuple[Floats, list[StackPast]]]


@dataclass
class VocoderState:
    """A shallow copy is an independent stream."""

    transformer: Past
    coarse: StackPast
    fine: Sequence[StackPast]
    position: int = 0


def write_vocoder(folder: Path, tensors: Tensors, config: Mapping[str, Any]) -> None:
    write_transformer(folder / "transformer.onnx", tensors, config)
    write_convolutions(folder, tensors, config)


class Vocoder:
    def __init__(self, folder: Path, config: Mapping[str, Any], threads: int) -> None:
        self._transformer = Transformer(folder / "transformer.onnx", config, threads)
        self._coarse = Stack(folder / "coarse", threads)
        # Half of these layers' work is in operators that use one thread. So each runs its own.
        self._fine = [Stack(path, 1) for path in sorted(folder.glob("fine-*"))]
        self._pool = ThreadPoolExecutor(threads, "vocoder")

    def start(self) -> VocoderState:
        fine = [stack.silence for stack in self._fine]
        return VocoderState(self._transformer.silence, self._coarse.silence, fine)

    def decode(self, states: Sequence[VocoderState], codes: Codes) -> list[Samples]:
        """Each stream's audio, from (streams, frames, groups) with at most `MAX_FRAMES` frames."""
        x = self._attend(states, codes)
        x, pasts = self._coarse(x, [state.coarse for state in states])
        for state, past in zip(states, pasts, strict=True):
            state.coarse = past
        return self._refine(states, x.reshape(*codes.shape[:2], -1, x.shape[1]))

    def skip(self, state: VocoderState, codes: Codes) -> Iterator[None]:
        """Get past (frames, groups) whose audio nobody needs. It yields between steps."""
        early, late = codes[None, :-_REACH_FRAMES], codes[None, -_REACH_FRAMES:]
        for run, frames in ((self._attend, early), (self.decode, late)):
            for start in range(0, frames.shape[1], MAX_FRAMES):
                run([state], frames[:, start : start + MAX_FRAMES])
                yield

    def _attend(self, states: Sequence[VocoderState], codes: Codes) -> Floats:
        starts = [state.position for state in states]
        x, pasts = self._transformer(codes, starts, [state.transformer for state in states])
        for state, past in zip(states, pasts, strict=True):
            state.transformer = past
            state.position += codes.shape[1]
        return x

    def _refine(self, states: Sequence[VocoderState], x: Floats) -> list[Samples]:
        """Take each frame of (streams, frames, time, channels) through the fine stacks.

        A run needs the frame's last run, and the same stack's run on the frame before. So they are
        queued in diagonals, and even one stream's frames overlap.
        """
        signals = [[_given(frame, []) for frame in stream] for stream in x]
        pasts = [[_given(x, past) for past in state.fine] for state in states]
        for frame, part in sorted(
            itertools.product(*map(range, (x.shape[1], len(self._fine)))), key=sum
        ):
            for signal, past in zip(signals, pasts, strict=True):
                run = self._pool.submit(_run, self._fine[part], signal[frame], past[part])
                signal[frame] = past[part] = run
        for state, runs in zip(states, pasts, strict=True):
            state.fine = [run.result()[1][0] for run in runs]
        return [np.concatenate([run.result()[0] for run in runs]) for runs in signals]


def _given(x: Floats, past: StackPast) -> _Run:
    run: _Run = Future()
    run.set_result((x, [past]))
    return run


def _run(stack: Stack, signal: _Run, past: _Run) -> tuple[Floats, list[StackPast]]:
    return stack(signal.result()[0], past.result()[1])
