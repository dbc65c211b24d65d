"""The `kokoro` engine."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from antiphon_workers.engines.kokoro.generator import SAMPLE_RATE_HZ
from antiphon_workers.engines.kokoro.model import Model, token_samples, with_natural_opening
from antiphon_workers.engines.kokoro.phonemes import Phonemizer
from antiphon_workers.engines.kokoro.voices import Voice, blended, load_voices
from antiphon_workers.models import waveform
from antiphon_workers.models.phrasewise import Timed, speak
from antiphon_workers.models.stepwise import Segment
from antiphon_workers.runtime.engine import EngineContext, RequestError, SetupError
from antiphon_workers.runtime.synthesis import (
    Option,
    SegmentRequest,
    Speech,
    SynthesisEngine,
    SynthesisInfo,
)
from antiphon_workers.runtime.trace import Trace
from antiphon_workers.text.phonemes.phrases import Phrase
from antiphon_workers.text.spoken import read_aloud, warm_up

_DECODES = ("streamed", "exact")
_NO_BLEND = "none"
_BLEND_SHARE = 0.5
# The model sounds each symbol about this long before the place that its durations give it.
_LEAD_SAMPLES = SAMPLE_RATE_HZ * 75 // 1000


class KokoroEngine(SynthesisEngine[Segment]):
    def __init__(self, context: EngineContext) -> None:
        context.require_cpu()
        self._decode: str = context.options["decode"].strip().lower()
        if self._decode not in _DECODES:
            raise SetupError(f'options.decode is "{self._decode}"; use "streamed" or "exact"')
        self._voices = load_voices(context)
        languages = tuple(dict.fromkeys(voice.language for voice in self._voices.values()))
        self._phonemizer = Phonemizer(context, languages)
        for language in languages:
            warm_up(language)
        self._model = Model(context)
        names = tuple(self._voices)
        self.info = SynthesisInfo(
            sample_rate_hz=SAMPLE_RATE_HZ,
            languages=languages,
            precision="int8" if self._decode == "streamed" else "fp32",
            libraries=("babel", "numpy", "onnxruntime", "piper-tts", "unicode-rbnf"),
            voices=names,
            voice_languages={name: voice.language for name, voice in self._voices.items()},
            deterministic=True,
            speed_range=(0.5, 2.0),
            options=(
                Option(
                    "decode",
                    "exact gives the makers' samples, more slowly and a whole sentence at once",
                    self._decode,
                    choices=_DECODES,
                ),
                Option(
                    "blend",
                    "A second voice, to mix into the first",
                    _NO_BLEND,
                    choices=(_NO_BLEND, *names),
                ),
                Option("blend_share", "The second voice's share", str(_BLEND_SHARE), bounds=(0, 1)),
            ),
            word_times=True,
        )

    def start(self, request: SegmentRequest, trace: Trace) -> Segment:
        voice = self._voices[request.voice or self.info.voices[0]]
        if (other := request.options.get("blend", _NO_BLEND)) != _NO_BLEND:
            share = float(request.options.get("blend_share", _BLEND_SHARE))
            voice = blended([voice, self._voices[other]], [1 - share, share])
        elif "blend_share" in request.options:
            raise RequestError("options.blend_share needs options.blend, the voice to mix in")
        with trace.timer("normalize"):
            language = "-".join(filter(None, (voice.language, request.region)))
            spoken = read_aloud(request.text, language, trace=trace)
        phrases = self._phonemizer.phrases(spoken, voice.language, trace)
        time = partial(self._timed, voice, request, trace)
        return Segment(speak(request, spoken, phrases, time, trace))

    def step(self, batch: Sequence[Segment]) -> Sequence[Speech]:
        return [segment.advance() for segment in batch]

    def _timed(
        self, voice: Voice, request: SegmentRequest, trace: Trace, phrase: Phrase, number: int
    ) -> Timed:
        exact = request.options.get("decode", self._decode) == "exact"
        tokens, style = self._phonemizer.tokens(phrase), voice.style(len(phrase.symbols))
        values = self._model.timed(tokens, style, request.speed, trace)
        if not exact:
            values = with_natural_opening(values)
        ends = np.cumsum(token_samples(values))
        bounds = np.maximum(ends - _LEAD_SAMPLES, 0).tolist()
        # A space is no silence: the sound before it goes on until the next one starts. Nor is the
        # closing pad.
        for at, symbol in enumerate(f"{phrase} "):
            if symbol == " ":
                bounds[at] = bounds[at + 1]
        audio = (
            samples if exact or samples is None else waveform.amplified(samples, 0)
            for samples in self._model.speak(values, exact, trace)
        )
        return Timed(phrase, bounds[:-1], int(ends[-1]), audio)
