"""One voice: its configuration, and the sessions that run the parts of its graph."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from piper import PiperConfig

from antiphon_workers.backends.onnx.session import open_session
from antiphon_workers.engines.piper import split
from antiphon_workers.engines.piper.phonemes import Phonemizer
from antiphon_workers.runtime import cache
from antiphon_workers.runtime.engine import EngineContext, SetupError

Signal: TypeAlias = NDArray[np.float32]
"""Of shape (channels, time)."""

# A piece of a window is at least this many times as long as the context that it must repeat.
_PIECE_CONTEXTS = 12


@dataclass(frozen=True)
class Prior:
    """What the front makes of a sentence: for each phoneme id, a distribution and a length."""

    mean: Signal
    log_spread: Signal
    frames: NDArray[np.int64]


class _Session:
    def __init__(self, path: Path, threads: int) -> None:
        self._session = open_session(path, threads)
        self._takes_speaker = any(given.name == "sid" for given in self._session.get_inputs())

    def run(self, speaker: int, inputs: Mapping[str, NDArray[Any]]) -> Sequence[NDArray[Any]]:
        if self._takes_speaker:
            inputs = {**inputs, "sid": np.array([speaker], np.int64)}
        outputs: Sequence[NDArray[Any]] = self._session.run(None, inputs)
        return outputs


class Part:
    """One part of the decoder."""

    def __init__(self, path: Path, layout: split.Layout, threads: int) -> None:
        self.layout = layout
        self._session = _Session(path, threads)
        self._threads = threads

    def run(self, window: Signal, speaker: int) -> Signal:
        """A long window is run as a batch of overlapping pieces, one for each thread.

        ONNX Runtime shares a convolution out by batch item and by 64 channels, never along time,
        so the last layers, which have the fewest channels and the most work, would get one thread.
        """
        layout, context = self.layout, self.layout.context_frames
        frames = window.shape[1] // layout.steps_in
        count = min(self._threads, max(frames // (_PIECE_CONTEXTS * max(context, 1)), 1))
        length = math.ceil((frames + 2 * context * (count - 1)) / count)
        starts = [min(n * (length - 2 * context), frames - length) for n in range(count)]
        pieces = [
            window[:, at * layout.steps_in : (at + length) * layout.steps_in] for at in starts
        ]
        (decoded,) = self._session.run(speaker, {"window": np.stack(pieces)})
        decoded = decoded.reshape(count, -1, decoded.shape[-1])
        cuts = [0, *(at + context for at in starts[1:]), frames]
        kept = [
            piece[:, (first - at) * layout.steps_out : (end - at) * layout.steps_out]
            for piece, at, (first, end) in zip(decoded, starts, pairwise(cuts), strict=True)
        ]
        return np.concatenate(kept, axis=1)


class Voice:
    def __init__(self, name: str, context: EngineContext) -> None:
        self.name = name
        self.config, self.language = _read_config(context, _find(context, f"{name}.onnx.json"))
        self.phonemizer = Phonemizer(name, self.config, self.language)
        graph = _find(context, f"{name}.onnx")
        try:
            folder = cache.derived(
                context,
                "piper-split",
                [graph],
                lambda folder: split.write_parts(context.folder / graph, folder),
            )
        except (split.NotPiperError, DecodeError) as error:
            raise SetupError(f"{graph} is not a Piper voice as Piper exports it: {error}") from None
        self._front = _Session(folder / "front.onnx", context.threads)
        self.parts = tuple(
            Part(folder / f"decoder-{index}.onnx", split.Layout(**layout), context.threads)
            for index, layout in enumerate(json.loads((folder / "layout.json").read_bytes()))
        )

    def speakers(self) -> dict[str, int]:
        """The names that this voice is served under, with the speaker that each one means."""
        named = {f"{self.name}:{name}": id_ for name, id_ in self.config.speaker_id_map.items()}
        return {self.name: self.config.default_speaker_id, **named}

    def prior(self, ids: Sequence[int], speaker: int, duration_noise: Signal) -> Prior:
        """Run the front. `duration_noise` is already scaled, and of shape (2, len(ids))."""
        inputs: dict[str, NDArray[Any]] = {
            "input": np.array([ids], np.int64),
            "input_lengths": np.array([len(ids)], np.int64),
            "scales": np.array([1, self.config.length_scale, 1], np.float32),
            "noise": duration_noise[None],
        }
        mean, log_spread, durations = self._front.run(speaker, inputs)
        return Prior(mean[0], log_spread[0], durations.ravel().astype(np.int64))


def _find(context: EngineContext, name: str) -> str:
    found = [path for path in context.digests if PurePosixPath(path).match(name)]
    if len(found) != 1:
        raise SetupError(f"the model's source must hold one {name}, and holds {len(found)}")
    return found[0]


def _read_config(context: EngineContext, path: str) -> tuple[PiperConfig, str]:
    """A voice's settings, and its language."""
    try:
        settings = json.loads((context.folder / path).read_bytes())
        config = PiperConfig.from_dict(settings)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise SetupError(f"{path} is not a Piper voice's configuration: {error!r}") from None
    # Voices fresh from training name only espeak's voice, such as "en-us" or "en-gb-x-rp".
    code = settings.get("language", {}).get("code") or config.espeak_voice
    language, *region = code.replace("_", "-").split("-")
    return config, "-".join([language.lower(), *map(str.upper, region[:1])])
