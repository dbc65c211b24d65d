"""The `qwen3-tts-official` engine. One step is one call of the package, for a whole segment."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from antiphon_workers.engines.qwen3_tts_official.package import import_qwen_tts
from antiphon_workers.models.qwen3_tts.checkpoint import (
    MAX_SEGMENT_CHARACTERS,
    SHORTEST_REFERENCE_S,
    Checkpoint,
    cut_short,
    frame_budget,
    plain,
    spoken,
    warm_up_reference,
)
from antiphon_workers.runtime.engine import EngineContext, RequestError, SetupError
from antiphon_workers.runtime.synthesis import (
    Finish,
    Reference,
    Sampling,
    SegmentRequest,
    Speech,
    SynthesisEngine,
    SynthesisInfo,
)
from antiphon_workers.runtime.trace import Stage, Trace

_SEGMENT_STRIDE = 0x9E3779B9
"""Sets segments' seeds apart within the 32 bits that torch uses. The first keeps the caller's."""

_KEPT_CLONES = 32


@dataclass(frozen=True)
class Segment:
    request: SegmentRequest
    text: str
    trace: Trace
    max_frames: int
    settings: dict[str, Any]


class OfficialEngine(SynthesisEngine[Segment]):
    def __init__(self, context: EngineContext) -> None:
        context.require_cpu()
        self._checkpoint = checkpoint = Checkpoint(context.folder)
        self._max_text_bytes: int = context.options["max_text_bytes"]
        self._max_audio_seconds: float = context.options["max_audio_seconds"]
        samples = round(self._max_audio_seconds * checkpoint.sample_rate_hz)
        self._max_frames = samples // checkpoint.frame_samples
        if self._max_text_bytes < 16 or self._max_frames < 1:
            raise SetupError(
                "options.max_text_bytes must be at least 16, and max_audio_seconds at least 0.08"
            )

        torch.set_num_threads(context.threads)
        self._model = import_qwen_tts().Qwen3TTSModel.from_pretrained(
            str(context.folder), dtype=torch.float32, use_safetensors=True
        )
        # It would otherwise log a notice about its padding token with every segment.
        logging.getLogger("transformers.generation").setLevel(logging.ERROR)
        self._clones: dict[tuple[str, str], Any] = {}  # in the order of their last use
        clones = checkpoint.kind == "base"
        self.info = SynthesisInfo(
            sample_rate_hz=checkpoint.sample_rate_hz,
            languages=tuple(checkpoint.languages),
            voices=checkpoint.voices,
            precision="fp32",
            libraries=("qwen-tts", "torch", "transformers"),
            interruptible=False,
            streaming=False,
            deterministic=True,
            sampling=True,
            max_steps=True,
            instruction=checkpoint.follows_instructions,
            reference_rate_hz=checkpoint.sample_rate_hz if clones else None,
            needs_reference=clones,
            max_segment_characters=MAX_SEGMENT_CHARACTERS,
        )

    def warm_up_request(self) -> SegmentRequest:
        """Two frames, since at full size each takes most of a second."""
        return SegmentRequest(
            text="Thank you.",
            voice=next(iter(self.info.voices), ""),
            sampling=Sampling(max_steps=2),
            reference=warm_up_reference(self._checkpoint),
        )

    def start(self, request: SegmentRequest, trace: Trace) -> Segment:
        self._check_limits(request)
        talker, predictor = self._checkpoint.draws(request.sampling)
        text = spoken(request.text, request.language)
        tokens = len(self._model.processor.tokenizer.tokenize(text))
        max_frames = min(frame_budget(request, tokens), self._max_frames)
        settings = {
            # The package finishes a frame only once it has picked the next one's first code.
            "max_new_tokens": max_frames + 1,
            "repetition_penalty": talker.repetition_penalty,
            "do_sample": talker.temperature > 0,
            "subtalker_dosample": predictor.temperature > 0,
        }
        for prefix, draw in (("", talker), ("subtalker_", predictor)):
            if draw.temperature > 0:
                settings[f"{prefix}temperature"] = draw.temperature
                settings[f"{prefix}top_k"] = draw.top_k
                settings[f"{prefix}top_p"] = draw.top_p
        return Segment(request, text, trace, max_frames, settings)

    def step(self, batch: Sequence[Segment]) -> list[Speech]:
        return [self._speak(segment) for segment in batch]

    def _check_limits(self, request: SegmentRequest) -> None:
        texts = {"a segment of the text": request.text, "instruction": request.instruction}
        if reference := request.reference:
            texts["reference.text"] = reference.text
            seconds = len(reference.audio) / self.info.sample_rate_hz
            if not SHORTEST_REFERENCE_S <= seconds <= self._max_audio_seconds:
                raise RequestError(
                    f"reference.audio lasts {seconds:.2f} s; send between {SHORTEST_REFERENCE_S} "
                    f"and {self._max_audio_seconds:g} s (the option max_audio_seconds)"
                )
        for name, text in texts.items():
            if (size := len(text.encode())) > self._max_text_bytes:
                raise RequestError(
                    f"{name} has {size} bytes, over this model's limit of {self._max_text_bytes}; "
                    "shorten it, or raise the option max_text_bytes"
                )

    def _speak(self, segment: Segment) -> Speech:
        request, text, trace = segment.request, segment.text, segment.trace
        if not text:
            return Speech(finish=Finish.COMPLETE)
        if request.reference:
            with trace.stage(Stage.PREPARE):
                voice = {"voice_clone_prompt": self._clone(request.reference, trace)}
            generate = self._model.generate_voice_clone
        elif self._checkpoint.kind == "voice_design":
            voice = {"instruct": plain(request.instruction)}
            generate = self._model.generate_voice_design
        else:
            voice = {"speaker": request.voice, "instruct": plain(request.instruction)}
            generate = self._model.generate_custom_voice
        language = self._checkpoint.languages.get(request.language, "auto")

        with trace.stage(Stage.DECODE):
            torch.manual_seed((request.seed + request.segment * _SEGMENT_STRIDE) % 2**32)
            (audio,), _ = generate(text=text, language=language, **voice, **segment.settings)
        frames = len(audio) // self._checkpoint.frame_samples
        trace.count("frames", frames)
        if frames >= segment.max_frames:
            return Speech(audio, Finish.LENGTH, text, cut_short(frames))
        return Speech(audio, Finish.COMPLETE, text)

    def _clone(self, reference: Reference, trace: Trace) -> Any:
        """The package's prompt for a recording, remembered by its digest."""
        transcript = spoken(reference.text, reference.language)
        key = reference.digest, transcript
        trace.count("reference_cache_hits" if key in self._clones else "reference_cache_misses")
        self._clones[key] = self._clones.pop(key, None) or self._model.create_voice_clone_prompt(
            ref_audio=(reference.audio, self.info.sample_rate_hz),
            ref_text=transcript or None,
            x_vector_only_mode=not transcript,
        )
        if len(self._clones) > _KEPT_CLONES:
            del self._clones[next(iter(self._clones))]
        return self._clones[key]
