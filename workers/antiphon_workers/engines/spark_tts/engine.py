"""The `spark-tts` engine. vLLM generates in its own process while steps here run the codec."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from antiphon_workers.backends.vllm.generator import TokenGenerator
from antiphon_workers.backends.vllm.surroundings import claim_device, lacks_bfloat16
from antiphon_workers.engines.spark_tts.bicodec.decoder import Decoder
from antiphon_workers.engines.spark_tts.bicodec.weights import Weights
from antiphon_workers.engines.spark_tts.budget import token_budget
from antiphon_workers.engines.spark_tts.cloning import Cloner
from antiphon_workers.engines.spark_tts.layout import Layout
from antiphon_workers.engines.spark_tts.prompts import GENDERS, LEVELS, Prompts
from antiphon_workers.engines.spark_tts.segment import Segment, carried_preamble
from antiphon_workers.engines.spark_tts.tokens import SpeechParser, Vocabulary
from antiphon_workers.engines.spark_tts.windows import SAMPLE_RATE_HZ
from antiphon_workers.runtime.engine import EngineContext, RequestError, SetupError
from antiphon_workers.runtime.synthesis import (
    Finish,
    Option,
    SegmentRequest,
    Speech,
    SynthesisEngine,
    SynthesisInfo,
)
from antiphon_workers.runtime.trace import Stage, Trace, stage, timer
from antiphon_workers.text.reading import readable

_SAMPLING = {"temperature": 0.8, "top_k": 50, "top_p": 0.95}
"""The makers' own."""

_OPTIONS = (
    Option("pitch", "The pitch of the voice `female` or `male`.", "moderate", LEVELS),
    Option("speed", "The pace of the voice `female` or `male`.", "moderate", LEVELS),
)

_PROMPT_TOKENS = 4096
"""Room for 1500 tokens of a reference recording, its transcript and a segment."""

_CODEC_GPU_BYTES = 3 << 30
"""An estimate: 1.5 GiB of BiCodec and wav2vec 2.0, their activations, and a CUDA context."""


class SparkEngine(SynthesisEngine[Segment | None]):
    """A segment with nothing to say has no state."""

    def __init__(self, context: EngineContext) -> None:
        claim_device(context)
        options, folder, device = context.options, context.folder, context.device
        for name in ("max_tokens", "codec_batch"):
            if options[name] <= 0:
                raise SetupError(f"options.{name} must be more than 0")
        self._max_tokens: int = options["max_tokens"]
        self._codec_batch: int = options["codec_batch"]
        self._speakers: list[str] = options["speakers"]
        self._vocabulary = Vocabulary(folder / "LLM/tokenizer.json")
        self._prompts = Prompts(self._vocabulary, options["prompt_template"])

        layout = Layout.read(folder)
        weights = Weights.load(folder / "BiCodec/model.safetensors", device)
        self._decoder = Decoder(weights, layout.rates, layout.levels)
        self._cloner = Cloner(folder, layout, weights, device)
        self.generator = TokenGenerator(
            context,
            folder / "LLM",
            {
                "skip_tokenizer_init": True,
                "max_model_len": _PROMPT_TOKENS + self._max_tokens,
                "max_num_seqs": 64,
                # Its users report noise in float16.
                **({"dtype": "float32"} if lacks_bfloat16(context) else {}),
            },
            _CODEC_GPU_BYTES,
        )
        self.info = SynthesisInfo(
            sample_rate_hz=SAMPLE_RATE_HZ,
            languages=tuple(options["languages"]),
            precision=f"{self.generator.precision}, codec float32",
            libraries=(*self.generator.libraries, "transformers"),
            max_batch=self.generator.max_batch,
            voices=tuple(dict.fromkeys([*self._speakers, *GENDERS])),
            sampling=True,
            max_steps=True,
            reference_rate_hz=SAMPLE_RATE_HZ,
            options=_OPTIONS,
        )

    def start(self, request: SegmentRequest, trace: Trace) -> Segment | None:
        text = readable(request.text, request.language)
        if not text:
            return None
        parser = SpeechParser(self._vocabulary)
        with trace.timer("prompt_build"):
            prompt = self._prompt(replace(request, text=text), parser, trace)
        trace.count("prompt_tokens", len(prompt))
        room = self.generator.context_tokens - len(prompt)
        if room <= 0:
            raise RequestError(
                f"the text and any reference make {len(prompt)} tokens, and the model's context "
                f"holds {self.generator.context_tokens}; shorten them"
            )
        chosen = {
            key: value for key, value in asdict(request.sampling).items() if value is not None
        }
        limit = min(chosen.pop("max_steps", token_budget(text)), self._max_tokens, room)
        generation = self.generator.generate(
            {"prompt_token_ids": prompt},
            max_tokens=limit,
            stop_token_ids=self._vocabulary.end_ids,
            seed=int(np.random.SeedSequence([request.seed, request.segment]).generate_state(1)[0]),
            **_SAMPLING | chosen,
        )
        return Segment(generation, parser, limit, trace, text)

    def step(self, batch: Sequence[Segment | None]) -> list[Speech]:
        segments = [segment for segment in batch if segment]
        self._collect(segments)
        spoken = self._decode(segments)
        results = {segment: spoken.get(segment) or segment.silence() for segment in segments}
        return [results[state] if state else Speech(finish=Finish.COMPLETE) for state in batch]

    def release(self, state: Segment | None) -> None:
        if state:
            state.generation.abort()

    def _prompt(self, request: SegmentRequest, parser: SpeechParser, trace: Trace) -> list[int]:
        """Build the prompt, and give `parser` the voice if the prompt holds it."""
        if request.options and (request.reference or request.voice in self._speakers):
            raise RequestError(
                "options pitch and speed describe the voices `female` and `male`; "
                "they don't apply to a speaker or a reference"
            )
        if reference := request.reference:
            transcript = readable(reference.text, reference.language)
            voice = self._cloner.voice(reference, trace)
            speech = self._cloner.speech(reference, trace) if transcript else []
            parser.feed(self._prompts.voice_ids(voice))
            return self._prompts.cloned(request.text, voice, transcript, speech)
        if request.voice in self._speakers:
            prompt = self._prompts.named(request.text, request.voice)
        else:
            pitch, speed = (request.options.get(option.name, option.default) for option in _OPTIONS)
            prompt = self._prompts.described(request.text, request.voice, pitch, speed)
        # The model would draw a new voice for each segment. Later ones begin as the first did.
        preamble = carried_preamble(request.carry)
        parser.feed(preamble)
        return prompt + preamble

    def _collect(self, segments: Sequence[Segment]) -> None:
        """Read new tokens, first waiting a moment for some if the codec has nothing to do."""
        waiting = {segment: segment.waiting_stage for segment in segments if not segment.window()}
        with (
            stage(Stage.PREFILL, [s.trace for s in waiting if waiting[s] is Stage.PREFILL]),
            stage(Stage.DECODE, [s.trace for s in waiting if waiting[s] is Stage.DECODE]),
        ):
            if segments and len(waiting) == len(segments):
                self.generator.wait([segment.generation for segment in segments])
            for segment in segments:
                segment.read()

    def _decode(self, segments: Sequence[Segment]) -> dict[Segment, Speech]:
        """Decode the most urgent window, together with others of its shape."""
        ready = [(segment, window) for segment in segments if (window := segment.window())]
        if not ready:
            return {}
        _, first = ready[0]
        group = [pair for pair in ready if pair[1].shape == first.shape][: self._codec_batch]
        traces = [segment.trace for segment, _ in group]
        for trace in traces:
            trace.peak("max_codec_batch", len(group))
        with stage(Stage.SYNTH, traces):
            with timer("codec_decode", traces):
                audio = self._decoder.decode(
                    [segment.parser.voice for segment, _ in group],
                    [segment.parser.semantic[window.tokens] for segment, window in group],
                    first.keep,
                )
            return {
                segment: segment.speak(window, samples)
                for (segment, window), samples in zip(group, audio, strict=True)
            }
