"""The `qwen3-tts` engine. One step makes one frame, 80 ms of speech, for every segment in it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from antiphon_workers.backends.onnx.graph import Precision, Projection
from antiphon_workers.backends.onnx.qwen3.cache import Cache
from antiphon_workers.engines.qwen3_tts.prompt import Prompter, write_text_projection
from antiphon_workers.engines.qwen3_tts.sampler import penalise, pick
from antiphon_workers.engines.qwen3_tts.talker import (
    MAX_BATCH,
    MAX_POSITIONS,
    Talker,
    write_talker,
)
from antiphon_workers.engines.qwen3_tts.vocoder import Vocoder, VocoderState
from antiphon_workers.engines.qwen3_tts.vocoder_graph import write_vocoder
from antiphon_workers.models import Floats
from antiphon_workers.models.qwen3_tts.checkpoint import (
    MAX_SEGMENT_CHARACTERS,
    Checkpoint,
    Draw,
    cut_short,
    frame_budget,
)
from antiphon_workers.models.tensors import Tensors
from antiphon_workers.runtime.cache import derived
from antiphon_workers.runtime.engine import EngineContext, RequestError, SetupError
from antiphon_workers.runtime.synthesis import (
    Finish,
    Sampling,
    SegmentRequest,
    Speech,
    SynthesisEngine,
    SynthesisInfo,
)
from antiphon_workers.runtime.trace import Stage, Trace, stage, timer

_PREFILL_POSITIONS = 32
"""A step reads at most this much of one prompt, which takes about as long as a frame."""

_MAX_PROMPT_POSITIONS = MAX_POSITIONS // 2

# As in the makers' code: the last 1024 ids are control tokens, of which only the end may be picked,
# and not for the first two frames.
_CONTROL_TOKENS = 1024
_MIN_FRAMES = 2


@dataclass(eq=False)
class Segment:
    trace: Trace
    text: str
    unread: Floats
    """(positions, width) that the talker has yet to read: the prompt, and later the last frame."""
    max_frames: int
    talker_draw: Draw
    predictor_draw: Draw
    random: np.random.Generator
    vocoder: VocoderState
    cache: Cache = field(default_factory=Cache)
    frames: list[NDArray[np.int64]] = field(default_factory=list)
    finish: Finish | None = None


class Qwen3TtsEngine(SynthesisEngine[Segment]):
    def __init__(self, context: EngineContext) -> None:
        precision = Precision.from_option(context.options["precision"])
        context.require_cpu()
        checkpoint = Checkpoint(context.folder)
        if checkpoint.kind == "base":
            raise SetupError(
                "a Base checkpoint speaks only by cloning, which qwen3-tts lacks; "
                'set engine = "qwen3-tts-official", or use a CustomVoice or VoiceDesign checkpoint'
            )
        tensors = Tensors(context.folder / "model.safetensors")
        talker, vocoder = _graphs(context, checkpoint, tensors, precision)
        text_projection = Projection(talker / "text.onnx", context.threads)
        self.prompter = Prompter(checkpoint, context.folder, tensors, text_projection)
        self.talker = Talker(talker, checkpoint, tensors, context.threads)
        self.vocoder = Vocoder(vocoder, checkpoint.codec["decoder_config"], context.threads)
        self._checkpoint = checkpoint
        self.info = SynthesisInfo(
            sample_rate_hz=checkpoint.sample_rate_hz,
            languages=tuple(checkpoint.languages),
            voices=checkpoint.voices,
            precision=precision.value,
            libraries=("onnxruntime", "numpy", "tokenizers"),
            max_batch=MAX_BATCH,
            deterministic=precision is Precision.INT8,
            sampling=True,
            max_steps=True,
            instruction=checkpoint.follows_instructions,
            max_segment_characters=MAX_SEGMENT_CHARACTERS,
        )

    def warm_up_request(self) -> SegmentRequest:
        voice = next(iter(self.info.voices), "")
        return SegmentRequest(text="Thank you.", voice=voice, sampling=Sampling(max_steps=8))

    def start(self, request: SegmentRequest, trace: Trace) -> Segment:
        prompt = self.prompter.build(request)
        positions = len(prompt.text_ids)
        if positions > _MAX_PROMPT_POSITIONS:
            raise RequestError(
                f"the instruction and a segment's text come to {positions} tokens, over the limit "
                f"of {_MAX_PROMPT_POSITIONS}; shorten the instruction"
            )
        trace.count("prompt_tokens", positions)
        talker_draw, predictor_draw = self._checkpoint.draws(request.sampling)
        return Segment(
            trace=trace,
            text=prompt.spoken_text,
            unread=self.prompter.embed(prompt),
            max_frames=min(frame_budget(request, prompt.spoken_tokens), MAX_POSITIONS - positions),
            talker_draw=talker_draw,
            predictor_draw=predictor_draw,
            random=np.random.default_rng([request.seed, request.segment]),
            vocoder=self.vocoder.start(),
            finish=None if prompt.spoken_text else Finish.COMPLETE,
        )

    def step(self, batch: Sequence[Segment]) -> list[Speech]:
        speaking = [each for each in batch if each.frames]
        # One prompt at a time, so that a burst of arrivals can't hold up those who are speaking.
        newcomer = next((each for each in batch if not each.frames and not each.finish), None)
        hidden = self._prefill(newcomer) if newcomer else {}
        with stage(Stage.DECODE, [each.trace for each in (*hidden, *speaking)]):
            if speaking:
                hidden |= self._read_last_frames(speaking)
            if hidden:
                self._add_frames(hidden)
        return [self._speak(each) for each in batch]

    def release(self, state: Segment) -> None:
        state.cache.truncate(0)

    def _prefill(self, segment: Segment) -> dict[Segment, Floats]:
        """Read more of a prompt. Once it is all read, give the segment its last hidden state."""
        with segment.trace.stage(Stage.PREFILL):
            piece, segment.unread = np.split(segment.unread, [_PREFILL_POSITIONS])
            hidden = self.talker.decoder.extend([segment.cache], piece[None])
        return {} if len(segment.unread) else {segment: hidden[0, -1]}

    def _read_last_frames(self, segments: list[Segment]) -> dict[Segment, Floats]:
        with timer("talker", [each.trace for each in segments]):
            embeddings = np.stack([each.unread for each in segments])
            hidden = self.talker.decoder.extend([each.cache for each in segments], embeddings)
        return dict(zip(segments, hidden[:, 0], strict=True))

    def _add_frames(self, hidden: dict[Segment, Floats]) -> None:
        """Add a frame to each segment, unless the talker ends it."""
        first_codes = {}
        logits = self.talker.heads[0](np.stack(list(hidden.values())))
        for segment, row in zip(hidden, logits, strict=True):
            if (code := self._pick_first_code(segment, row)) is None:
                segment.finish = Finish.COMPLETE
            else:
                first_codes[segment] = code
        if not (segments := list(first_codes)):
            return

        def choose(logits: Floats) -> list[int]:
            rows = zip(segments, logits, strict=True)
            return [pick(row, each.predictor_draw, each.random) for each, row in rows]

        with timer("code_predictor", [each.trace for each in segments]):
            states = np.stack([hidden[each] for each in segments])
            frames = self.talker.complete(states, list(first_codes.values()), choose)
        embeddings = self.talker.embed(frames) + self.prompter.padding
        for segment, frame, embedding in zip(segments, frames, embeddings, strict=True):
            segment.frames.append(frame)
            segment.unread = embedding[None]
            segment.trace.count("frames")
            if len(segment.frames) == segment.max_frames:
                segment.finish = Finish.LENGTH

    def _pick_first_code(self, segment: Segment, logits: Floats) -> int | None:
        """None is the end of the speech."""
        end = self._checkpoint.talker["codec_eos_token_id"]
        earlier = [int(frame[0]) for frame in segment.frames]
        logits = penalise(logits, earlier, segment.talker_draw.repetition_penalty)
        end_logit = logits[end] if len(earlier) >= _MIN_FRAMES else -np.inf
        logits[-_CONTROL_TOKENS:] = -np.inf
        logits[end] = end_logit
        code = pick(logits, segment.talker_draw, segment.random)
        return None if code == end else code

    def _speak(self, segment: Segment) -> Speech:
        audio = None
        waiting = segment.frames[segment.vocoder.frames :]
        if len(waiting) >= (1 if segment.finish else _chunk_frames(segment.vocoder.frames)):
            with segment.trace.stage(Stage.SYNTH):
                audio = self.vocoder.decode(segment.vocoder, np.stack(waiting))
        detail = cut_short(segment.max_frames) if segment.finish is Finish.LENGTH else ""
        return Speech(audio, segment.finish, segment.text if segment.finish else "", detail)


def _chunk_frames(position: int) -> int:
    """How many frames the vocoder takes at once, from `position` on.

    It reads 450 MB of weights however few it is given, so chunks grow, but only as fast as a
    listener's lead does at a real-time factor of 0.8.
    """
    return min(1 + position // 4, 4)


def _graphs(
    context: EngineContext, checkpoint: Checkpoint, tensors: Tensors, precision: Precision
) -> tuple[Path, Path]:
    """The folder of the talker's graphs, and the vocoder's graph, which precisions share."""

    def build_talker(folder: Path) -> None:
        write_text_projection(folder / "text.onnx", tensors)
        write_talker(folder, checkpoint, tensors, precision)

    def build_vocoder(folder: Path) -> None:
        codec = Tensors(context.folder / "speech_tokenizer/model.safetensors")
        write_vocoder(folder / "vocoder.onnx", codec, checkpoint.codec["decoder_config"])

    sources = ["config.json", "model.safetensors"]
    codec_sources = [f"speech_tokenizer/{name}" for name in sources]
    return (
        derived(context, f"qwen3-tts-talker-{precision}", sources, build_talker),
        derived(context, "qwen3-tts-vocoder", codec_sources, build_vocoder) / "vocoder.onnx",
    )
