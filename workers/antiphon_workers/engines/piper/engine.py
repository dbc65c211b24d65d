"""The `piper` engine."""

from collections.abc import Sequence
from functools import partial

from antiphon_workers.engines.piper.speaking import GAIN_DB, timed
from antiphon_workers.engines.piper.voice import Voice
from antiphon_workers.models.phrasewise import speak
from antiphon_workers.models.stepwise import Segment
from antiphon_workers.runtime.engine import EngineContext, SetupError
from antiphon_workers.runtime.synthesis import (
    Option,
    SegmentRequest,
    Speech,
    SynthesisEngine,
    SynthesisInfo,
)
from antiphon_workers.runtime.trace import Trace

_OPTIONS = (
    Option("noise_scale", "How much the sound varies; 0 is flat", "the voice's", bounds=(0, 1.5)),
    Option(
        "noise_w_scale", "How much the rhythm varies; 0 is even", "the voice's", bounds=(0, 1.5)
    ),
    Option("gain_db", "Amplification, with peaks limited softly", f"{GAIN_DB:g}", bounds=(-30, 20)),
)


class PiperEngine(SynthesisEngine[Segment]):
    def __init__(self, context: EngineContext) -> None:
        context.require_cpu()
        voices = [Voice(name, context) for name in dict.fromkeys(context.options["voices"])]
        if not voices:
            raise SetupError("options.voices is empty; list at least one voice")
        rates = {voice.name: voice.config.sample_rate for voice in voices}
        if len(set(rates.values())) > 1:
            listing = ", ".join(f"{name} at {rate} Hz" for name, rate in rates.items())
            raise SetupError(
                f"a model has one sample rate, and these voices differ: {listing}; "
                "configure a model for each rate"
            )
        self._speakers = {
            name: (voice, speaker) for voice in voices for name, speaker in voice.speakers().items()
        }
        self.info = SynthesisInfo(
            sample_rate_hz=voices[0].config.sample_rate,
            languages=tuple(dict.fromkeys(voice.language for voice in voices)),
            precision="fp32",
            libraries=("babel", "onnxruntime", "piper-tts", "unicode-rbnf"),
            voices=tuple(self._speakers),
            voice_languages={name: voice.language for name, (voice, _) in self._speakers.items()},
            deterministic=True,
            speed_range=(0.5, 2.0),
            options=_OPTIONS,
            word_times=True,
        )

    def start(self, request: SegmentRequest, trace: Trace) -> Segment:
        voice, speaker = self._speakers[request.voice or self.info.voices[0]]
        with trace.timer("normalize"):
            spoken = voice.phonemizer.read(request.text, trace)
        phrases = voice.phonemizer.phrases(spoken, trace, origins=request.word_times)
        time = partial(timed, voice, speaker, request, trace)
        return Segment(speak(request, spoken, phrases, time, trace))

    def step(self, batch: Sequence[Segment]) -> Sequence[Speech]:
        return [segment.advance() for segment in batch]
