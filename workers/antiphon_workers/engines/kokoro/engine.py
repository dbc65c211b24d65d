"""The `kokoro` engine."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from antiphon_workers.engines.kokoro.generator import SAMPLE_RATE_HZ
from antiphon_workers.engines.kokoro.model import Model, Values, token_samples, with_natural_opening
from antiphon_workers.engines.kokoro.phonemes import Phonemizer
from antiphon_workers.engines.kokoro.voices import Voice, blended, load_voices
from antiphon_workers.models import waveform
from antiphon_workers.models.stepwise import Segment
from antiphon_workers.runtime.engine import EngineContext, RequestError, SetupError
from antiphon_workers.runtime.synthesis import (
    Finish,
    Option,
    SegmentRequest,
    Speech,
    SpokenWord,
    SynthesisEngine,
    SynthesisInfo,
)
from antiphon_workers.runtime.trace import Stage, Trace
from antiphon_workers.text import espeak
from antiphon_workers.text.word_times import TimedPhoneme, spoken_words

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
        self._phonemizer = Phonemizer(context.folder / "tokenizer.json")
        self._model = Model(context)
        names = tuple(self._voices)
        self.info = SynthesisInfo(
            sample_rate_hz=SAMPLE_RATE_HZ,
            languages=tuple(dict.fromkeys(voice.language for voice in self._voices.values())),
            precision="int8" if self._decode == "streamed" else "fp32",
            libraries=("numpy", "onnxruntime", "piper-tts"),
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
            text = espeak.speakable(request.text, voice.language, trace=trace)
        with trace.timer("phonemize"):
            phrases = self._phonemizer.phrases(text, voice.language, trace)
        return Segment(self._speak(voice, espeak.without_hints(text), phrases, request, trace))

    def step(self, batch: Sequence[Segment]) -> Sequence[Speech]:
        return [segment.advance() for segment in batch]

    def _speak(
        self, voice: Voice, text: str, phrases: list[str], request: SegmentRequest, trace: Trace
    ) -> Iterator[Speech | None]:
        if not phrases:
            yield Speech(finish=Finish.COMPLETE)
        exact = request.options.get("decode", self._decode) == "exact"
        # Words come before any audio, so every phrase is timed first.
        timed = []
        for phrase in phrases:
            tokens, style = self._phonemizer.tokens(phrase), voice.style(len(phrase))
            values = self._model.timed(tokens, style, request.speed, trace)
            timed.append(values if exact else with_natural_opening(values))
            yield None
        words: Sequence[SpokenWord] = ()
        if request.word_times:
            with trace.stage(Stage.PREFILL), trace.timer("word_times"):
                words = self._words(request.text, voice.language, phrases, timed)

        left = sum(token_samples(values).sum() for values in timed)
        for values in timed:
            for audio in self._model.speak(values, exact, trace):
                if audio is None:
                    yield None
                    continue
                left -= len(audio)
                audio = audio if exact else waveform.amplified(audio, 0)
                finish = None if left else Finish.COMPLETE
                yield Speech(audio, finish, text if finish else "", words=words)
                words = ()

    def _words(
        self, text: str, language: str, phrases: list[str], timed: list[Values]
    ) -> Sequence[SpokenWord]:
        symbols = "".join(f" {phrase} " for phrase in phrases)  # a space for each pad
        ends = np.cumsum(np.concatenate([token_samples(values) for values in timed]))
        bounds = [0, *np.maximum(ends - _LEAD_SAMPLES, 0).tolist()]
        # A space is no silence: the sound before it goes on until the next one starts.
        for space in re.finditer(r"(?<=\S) ", symbols):
            bounds[space.start()] = bounds[space.end()]
        phonemes = list(map(TimedPhoneme, symbols, bounds, bounds[1:]))
        alone = partial(self._phonemizer.symbols, language=language)
        return spoken_words(text, espeak.rules(language, False), phonemes, alone)
