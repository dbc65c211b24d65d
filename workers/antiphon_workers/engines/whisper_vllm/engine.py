"""The `whisper-vllm` engine. vLLM batches and decodes in its own process; steps collect tokens."""

from collections.abc import Sequence

from antiphon_workers.backends.vllm.generator import TokenGenerator
from antiphon_workers.backends.vllm.surroundings import claim_device
from antiphon_workers.engines.whisper_vllm.checkpoint import read_vocabulary
from antiphon_workers.engines.whisper_vllm.transcription import RANKED_TOKENS, Transcription
from antiphon_workers.runtime.engine import EngineContext
from antiphon_workers.runtime.recognition import (
    Failure,
    Hypothesis,
    Query,
    RecognitionEngine,
    RecognitionInfo,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Stage, Trace, stage

_ARGUMENTS = {
    "max_num_seqs": 64,
    # This also bounds the encoder's work in one of vLLM's steps, and a window is 1500 positions.
    "max_num_batched_tokens": 4 * 1500,
    "max_logprobs": RANKED_TOKENS,
    # After tokens have been ruled out, which is how the thresholds of doubt were measured.
    "logprobs_mode": "processed_logprobs",
}


class WhisperVllmEngine(RecognitionEngine[Transcription]):
    def __init__(self, context: EngineContext) -> None:
        claim_device(context)
        self._vocabulary, decoder_tokens = read_vocabulary(context.folder)
        # Whisper was trained in float16. vLLM would round float32 files to the coarser bfloat16.
        precision = {} if context.device == "cpu" else {"dtype": "float16"}
        self.generator = TokenGenerator(context, context.folder, _ARGUMENTS | precision)
        self.generator.require_context(decoder_tokens)
        self._decoder_tokens = decoder_tokens
        self.info = RecognitionInfo(
            languages=tuple(self._vocabulary.languages),
            precision=self.generator.precision,
            libraries=(*self.generator.libraries, "transformers", "tokenizers"),
            max_batch=self.generator.max_batch,
            hotwords=True,
            language_detection=True,
        )

    def start(self, request: UtteranceRequest, trace: Trace) -> Transcription:
        generate = self.generator.generate
        return Transcription(generate, self._vocabulary, self._decoder_tokens, request, trace)

    def ask(self, state: Transcription, query: Query) -> None:
        state.ask(query)

    def step(self, batch: Sequence[Transcription]) -> list[Hypothesis | Failure | None]:
        with (
            stage(Stage.PREFILL, [each.trace for each in batch if not each.decoding]),
            stage(Stage.DECODE, [each.trace for each in batch if each.decoding]),
        ):
            running = [each.generation for each in batch if each.generation]
            if len(running) == len(batch):  # The others have a request to make.
                self.generator.wait(running)
            return [each.advance() for each in batch]

    def release(self, state: Transcription) -> None:
        state.drop()
