"""Takes one sentence through the generator, window by window, computing each row once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, takewhile
from typing import TypeAlias

import numpy as np

from antiphon_workers.engines.kokoro.generator import Generator
from antiphon_workers.engines.kokoro.layers import Layer, Scaling, Signal
from antiphon_workers.models import Floats
from antiphon_workers.runtime.engine import Samples

Tasks: TypeAlias = Sequence[Callable[[], None]]
"""Work that may run in any order, or at once. All of it must end before the next is asked for."""

# The most of a layer's rows that one task computes. Fewer would fetch its weights more often, and
# more would outgrow the cache. It is fixed, so that the samples don't depend on the threads.
_TASK_ROWS = 1500
_TASK_FRAMES = 25
# From this many frames at once, a single layer has enough tasks, and takes far less memory.
_LAYER_BY_LAYER_FRAMES = 240


class Schedule:
    """The layers in rounds. Those of a round don't depend on each other."""

    def __init__(self, generator: Generator) -> None:
        self.generator = generator
        self.layers: list[Layer] = []
        self.readers: dict[Signal, list[Layer]] = {generator.audio: []}
        self._add(generator.audio)
        to_go: dict[Signal, int] = {}
        for layer in reversed(self.layers):
            to_go[layer] = 1 + max((to_go[reader] for reader in self.readers[layer]), default=0)
        ordered = sorted(self.layers, key=lambda layer: (-to_go[layer], -layer.filter.span))
        self.rounds = [list(layers) for _, layers in groupby(ordered, to_go.get)]

    def _add(self, layer: Layer) -> None:
        for signal in _inputs(layer):
            if signal not in self.readers and isinstance(signal, Layer):
                self._add(signal)
            self.readers.setdefault(signal, []).append(layer)
        self.layers.append(layer)


class Decoding:
    """Without `scalings`, the norms measure their inputs, so the first window must be the whole.

    They then count each frame by its share of `weights`.
    """

    def __init__(
        self,
        schedule: Schedule,
        features: Floats,
        source: Floats,
        style: Floats,
        *,
        scalings: dict[Layer, Scaling] | None = None,
        weights: Floats | None = None,
    ) -> None:
        self._schedule, self._generator, self._style = schedule, schedule.generator, style
        self.frames = len(features)
        self.scalings = scalings or {}
        self._weights = np.ones(self.frames, np.float32) if weights is None else weights
        self._tapes = {signal: _Tape(signal.channels) for signal in schedule.readers}
        self._tapes[self._generator.features].rows = features
        self._tapes[self._generator.source].rows = source.reshape(-1, 1)

    def advance(self, frame: int) -> Iterator[Tasks]:
        """The work that makes the audio up to a frame."""
        rounds = self._schedule.rounds
        if self.frames >= _LAYER_BY_LAYER_FRAMES and not self.scalings:
            rounds = [[layer] for layer in self._schedule.layers]
        stops = self._stops(frame)
        for layers in rounds:
            yield from self._measure(layers)
            pieces = 2 if len(layers) == 1 else 1
            yield [task for layer in layers for task in self._tasks(layer, stops[layer], pieces)]
            for signal in {signal for layer in layers for signal in _inputs(layer)}:
                self._forget(signal)

    def measure(self) -> Iterator[Tasks]:
        """The work that finds every norm's scaling. It stops short of the audio."""
        norms = sum(layer.norm is not None for layer in self._schedule.layers)
        return takewhile(lambda _: len(self.scalings) < norms, self.advance(self.frames))

    def take(self) -> Samples:
        """The audio that has been made since the last call."""
        tape = self._tapes[self._generator.audio]
        audio = tape.rows[:, 0]
        tape.forget(tape.stop)
        return audio

    def _stops(self, frame: int) -> dict[Signal, int]:
        """How far each signal must reach."""
        audio = self._generator.audio
        stops: dict[Signal, int] = {audio: audio.length(frame)}
        for layer in reversed(self._schedule.layers):
            stop = stops[layer] = min(stops[layer], layer.length(self.frames))
            for signal in _inputs(layer):
                needed = layer.reads(0, stop)[1] if signal in layer.sources else stop
                stops[signal] = max(stops.get(signal, 0), needed)
        return stops

    def _tasks(self, layer: Layer, stop: int, fewest: int) -> Iterator[Callable[[], None]]:
        tape = self._tapes[layer]
        if (rows := stop - tape.stop) <= 0:
            return
        most = max(_TASK_ROWS, _TASK_FRAMES * layer.rows_a_frame)
        size = -(-rows // max(-(-rows // most), fewest))
        size += -size % layer.filter.grain
        first = tape.stop
        tape.extend(rows)
        for start in range(first, stop, size):
            end = min(start + size, stop)
            inputs = [
                self._tapes[source].read(*layer.reads(start, end)) for source in layer.sources
            ]
            residual = self._tapes[layer.residual].read(start, end) if layer.residual else None
            scaling = self.scalings.get(layer)
            yield partial(layer.compute, start, inputs, scaling, residual, tape.read(start, end))

    def _measure(self, layers: Sequence[Layer]) -> Iterator[Tasks]:
        unknown = [layer for layer in layers if layer.norm and layer not in self.scalings]
        sums: dict[Signal, Floats] = {}
        tasks = []
        for signal in dict.fromkeys(layer.sources[0] for layer in unknown):
            x = self._tapes[signal].rows
            weights = self._weights[np.arange(len(x)) * self.frames // len(x)]
            weights /= weights.sum()
            starts = range(0, len(x), _TASK_ROWS)
            sums[signal] = np.empty((len(starts), 2, signal.channels), np.float32)
            for start, out in zip(starts, sums[signal], strict=True):
                rows = slice(start, start + _TASK_ROWS)
                tasks.append(partial(self._sum, x[rows], weights[rows], out))
        yield tasks
        for layer in unknown:
            assert layer.norm
            moments = sums[layer.sources[0]].sum(axis=0, dtype=np.float64)
            self.scalings[layer] = layer.norm.folded(moments, self._style)

    def _sum(self, x: Floats, weights: Floats, out: Floats) -> None:
        product = self._generator.arithmetic.product
        out[:] = product(weights, x), product(weights, x * x)

    def _forget(self, signal: Signal) -> None:
        def next_row(reader: Layer) -> int:
            done = self._tapes[reader].stop
            return reader.reads(done, done + 1)[0] if signal in reader.sources else done

        self._tapes[signal].forget(min(map(next_row, self._schedule.readers[signal])))


class _Tape:
    """The rows of a signal that are made and still needed."""

    def __init__(self, channels: int) -> None:
        self.rows: Floats = np.empty((0, channels), np.float32)
        self._start = 0

    @property
    def stop(self) -> int:
        return self._start + len(self.rows)

    def read(self, start: int, stop: int) -> Floats:
        """Those of these rows that lie within the sentence."""
        return self.rows[max(start, 0) - self._start : stop - self._start]

    def extend(self, count: int) -> None:
        """Make room for more rows."""
        held = self.rows
        self.rows = np.empty((len(held) + count, held.shape[1]), np.float32)
        self.rows[: len(held)] = held

    def forget(self, stop: int) -> None:
        if (spent := min(stop, self.stop) - self._start) > len(self.rows) // 2:
            self.rows = self.rows[spent:].copy()
            self._start += spent


def _inputs(layer: Layer) -> tuple[Signal, ...]:
    return (*layer.sources, layer.residual) if layer.residual else layer.sources
