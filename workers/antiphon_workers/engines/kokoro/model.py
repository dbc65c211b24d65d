"""The whole network, from a phrase's tokens to its audio, in pieces of bounded work."""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.backends.onnx.int8 import session_settings
from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.engines.kokoro import conversion
from antiphon_workers.engines.kokoro.decoding import Decoding, Schedule, Tasks
from antiphon_workers.engines.kokoro.generator import FRAME_SAMPLES, Generator
from antiphon_workers.engines.kokoro.sampling import sample
from antiphon_workers.engines.kokoro.threads import Threads
from antiphon_workers.models import Floats
from antiphon_workers.models.tensors import Tensors
from antiphon_workers.runtime.engine import EngineContext, Samples
from antiphon_workers.runtime.trace import Stage, Trace

Values: TypeAlias = dict[str, NDArray[Any]]
"""A phrase's tensors so far, by their names in `conversion`."""

# Up to 2.2 s, a sample and a first window take nearly as long as the whole phrase, and can clip.
_LONGEST_WHOLE_FRAMES = 176
# The first holds the silence that the model starts with, and the first sound. Each buys the time
# in which to decode the next. The last length repeats.
_WINDOW_FRAMES = (32, 56, 96, 150)
# A sample's seams flatten its extremes, so the norms amplify a little too much: by 1 dB on average.
_SAMPLED_GAIN = np.float32(10 ** (-1 / 20))
_TASKS_A_THREAD = 16
_STYLE = 128


class Model:
    def __init__(self, context: EngineContext) -> None:
        folder = conversion.converted(context)
        self._parts = {
            path.stem: open_session(
                path,
                1 if path.stem == "spectrum" else context.threads,
                session_settings(),
                arena=False,
            )
            for path in folder.glob("*.onnx")
        }
        generator = partial(
            Generator, Tensors(folder / conversion.WEIGHTS), self._parts["spectrum"]
        )
        self._exact, self._fast = (Schedule(generator(int8=int8)) for int8 in (False, True))
        self._threads = Threads(context.threads)

    def timed(self, tokens: list[int], style: Floats, speed: float, trace: Trace) -> Values:
        """Start on a phrase, and find how long each token lasts."""
        values: Values = {
            "input_ids": np.array([tokens], np.int64),
            "style": style[None],
            "speed": np.array([speed], np.float32),
        }
        with trace.stage(Stage.PREFILL), trace.timer("timing"):
            return values | self._run("timing", values)

    def speak(self, values: Values, exact: bool, trace: Trace) -> Iterator[Samples | None]:
        """Each item does a little work, and may be the phrase's next samples."""
        with trace.stage(Stage.PREFILL), trace.timer("prosody"):
            values = values | self._run("prosody", values)
        for name in conversion.DECODERS:
            yield None
            with trace.stage(Stage.PREFILL), trace.timer("decoder"):
                values = values | self._run(name if exact else f"{name}.int8", values)
        yield None
        features = np.ascontiguousarray(values["features"][0].T)
        pitch, energy, style = values["pitch"][0], values["energy"][0], values["style"][0, :_STYLE]
        del values
        trace.count("frames", len(features))

        whole = exact or len(features) <= _LONGEST_WHOLE_FRAMES
        schedule, scalings = self._exact if exact else self._fast, None
        if not whole:
            with trace.stage(Stage.PREFILL), trace.timer("sample"):
                frames, weights = sample(
                    features, pitch, energy, schedule.generator.arithmetic.product
                )
                source = self._source(pitch[frames])
                trial = Decoding(schedule, features[frames], source, style, weights=weights)
            yield from self._work(trial.measure(), Stage.PREFILL, "sample", trace)
            scalings = trial.scalings
        with trace.stage(Stage.PREFILL), trace.timer("source"):
            source = self._source(pitch)
        decoding = Decoding(schedule, features, source, style, scalings=scalings)
        for end in [decoding.frames] if whole else window_ends(decoding.frames):
            yield from self._work(decoding.advance(end), Stage.SYNTH, "generator", trace)
            trace.count("windows")
            yield decoding.take() if whole else decoding.take() * _SAMPLED_GAIN

    def _source(self, pitch: Floats) -> Floats:
        return self._run("source", {"pitch": pitch[None]})["source"]

    def _run(self, part: str, values: Values) -> Values:
        session = self._parts[part]
        results = session.run(None, {each.name: values[each.name] for each in session.get_inputs()})
        return dict(zip((each.name for each in session.get_outputs()), results, strict=True))

    def _work(
        self, rounds: Iterator[Tasks], stage: Stage, timer: str, trace: Trace
    ) -> Iterator[None]:
        most = _TASKS_A_THREAD * self._threads.count
        batches = (tasks[at : at + most] for tasks in rounds for at in range(0, len(tasks), most))
        while True:
            with trace.stage(stage), trace.timer(timer):
                if (tasks := next(batches, None)) is None:
                    return
                self._threads.run(tasks)
            yield None


def token_samples(values: Values) -> NDArray[np.int64]:
    """How long each token of a timed phrase lasts. Durations count pairs of frames."""
    return np.asarray(values["durations"][0], np.int64) * 2 * FRAME_SAMPLES


def with_natural_opening(values: Values) -> Values:
    """A timed phrase whose opening silence lasts as long as it would at speed 1.

    The model is silent for about that long whatever the durations say. A shorter pad loses the
    first word, and it fills a longer one with a vowel.
    """
    durations = values["durations"].copy()
    durations[0, 0] = max(1, round(float(durations[0, 0] * values["speed"][0])))
    return values | {"durations": durations}


def window_ends(frames: int) -> Iterator[int]:
    end, lengths = 0, iter(_WINDOW_FRAMES)
    while end < frames:
        length = next(lengths, _WINDOW_FRAMES[-1])
        # A scrap at the end would fetch every weight for little, so it joins this window.
        end = end + length if end + length * 1.25 < frames else frames
        yield end
