"""The `qwen3-asr-vllm` engine. Each completion is one request to vLLM, which batches them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from antiphon_workers.backends.vllm.generation import Ending, Generation
from antiphon_workers.backends.vllm.generator import TokenGenerator
from antiphon_workers.backends.vllm.surroundings import claim_device
from antiphon_workers.models.qwen3_asr.transcription import Transcriber, Transcription
from antiphon_workers.runtime.engine import EngineContext
from antiphon_workers.runtime.recognition import (
    Failure,
    Hypothesis,
    Query,
    RecognitionEngine,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Stage, Trace, stage


@dataclass
class Utterance:
    transcription: Transcription
    generation: Generation | None = None

    def abort(self) -> None:
        if self.generation:
            self.generation.abort()
        self.generation = None


class Qwen3AsrVllmEngine(RecognitionEngine[Utterance]):
    def __init__(self, context: EngineContext) -> None:
        claim_device(context)
        self._transcriber = Transcriber(context)
        needed = self._transcriber.max_positions
        self.generator = TokenGenerator(
            context,
            context.folder,
            {
                "max_model_len": needed,
                "max_num_seqs": 64,
                "enable_prefix_caching": True,
                # Lets a request hold features in place of audio. Only this engine makes requests.
                "enable_mm_embeds": True,
            },
        )
        self.generator.require_context(needed)
        self.info = self._transcriber.info(
            self.generator.precision, self.generator.libraries, self.generator.max_batch
        )

    def start(self, request: UtteranceRequest, trace: Trace) -> Utterance:
        return Utterance(Transcription(self._transcriber, request, trace))

    def ask(self, state: Utterance, query: Query) -> None:
        state.transcription.ask(query)
        self._submit(state)

    def step(self, batch: Sequence[Utterance]) -> list[Hypothesis | Failure | None]:
        transcriptions = [utterance.transcription for utterance in batch]
        with (
            stage(Stage.PREFILL, [t.trace for t in transcriptions if not t.completion.tokens]),
            stage(Stage.DECODE, [t.trace for t in transcriptions if t.completion.tokens]),
        ):
            self.generator.wait([each.generation for each in batch if each.generation])
            return [self._advance(utterance) for utterance in batch]

    def release(self, state: Utterance) -> None:
        state.abort()

    def _submit(self, utterance: Utterance) -> None:
        """Each window is an item of its own, with a placeholder that vLLM expands.

        vLLM keys its caches by an item's content, so it reuses the encoder's output and the
        decoder's state for every window that hasn't changed.
        """
        utterance.abort()
        completion = utterance.transcription.completion
        placeholders = [self._transcriber.vocabulary.audio_placeholder] * len(completion.windows)
        frames = [len(window) for window in completion.windows]
        features = {
            "input_audio_features": torch.from_numpy(np.concatenate(completion.windows).T),
            "audio_feature_lengths": torch.tensor(frames),
            "feature_attention_mask": [torch.ones(count, dtype=torch.int32) for count in frames],
        }
        utterance.generation = self.generator.generate(
            {
                "prompt_token_ids": [*completion.before, *placeholders, *completion.after],
                "multi_modal_data": {"audio": features},
            },
            temperature=0,
            max_tokens=completion.max_tokens,
            stop_token_ids=list(completion.end_ids),
        )

    def _advance(self, utterance: Utterance) -> Hypothesis | Failure | None:
        assert utterance.generation is not None, "stepped without a query"
        transcription = utterance.transcription
        completion = transcription.completion
        for delta in utterance.generation.take():
            if delta.ending is Ending.ERROR:
                return Failure(delta.detail)
            if not (completion.tokens or completion.done):
                transcription.trace.count("positions_reused", delta.cached_tokens)
            for token in delta.token_ids:
                if not completion.done:
                    completion.accept(token)
            completion.done |= delta.ending is not None
        if not completion.done:
            return None
        utterance.abort()
        hypothesis = transcription.advance()
        if hypothesis is None:
            self._submit(utterance)
        return hypothesis
