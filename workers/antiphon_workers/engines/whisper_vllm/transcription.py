"""From one utterance's queries to vLLM's requests, and from their tokens to hypotheses.

vLLM encodes a whole window for every request, and shares nothing between two. So the aim here is
one request for each query.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

import numpy as np

from antiphon_workers.backends.vllm.generation import Delta, Ending, Generation
from antiphon_workers.models.whisper.belief import chance_of_no_speech, choose_language
from antiphon_workers.models.whisper.vocabulary import Vocabulary
from antiphon_workers.models.whisper.writing import Writing
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import (
    SAMPLE_RATE_HZ,
    Failure,
    Hypothesis,
    Query,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Stage, Trace

Result = TypeVar("Result")
Steps: TypeAlias = Generator[None, None, Result]
"""Work that yields whenever it waits for vLLM."""

RANKED_TOKENS = 128
"""The likeliest tokens that detection looks at: room for every language, and for no speech."""

_LEAD_SAMPLES = SAMPLE_RATE_HZ // 5
"""Silence put before the audio. Whisper mishears a word that starts in its very first frames."""

_RULED_OUT = -100.0
"""The lowest bias that vLLM takes."""


class _VllmError(Exception):
    pass


class Transcription:
    """One utterance. After `ask`, call `advance` until it answers."""

    def __init__(
        self,
        generate: Callable[..., Generation],
        vocabulary: Vocabulary,
        decoder_tokens: int,
        request: UtteranceRequest,
        trace: Trace,
    ) -> None:
        self.trace = trace
        self.generation: Generation | None = None
        self.decoding = False
        """Whether `generation` has given a token."""
        self._generate, self._vocabulary = generate, vocabulary
        self._decoder_tokens = decoder_tokens
        self._request = replace(request, language=request.language or vocabulary.own_language)
        self._context = vocabulary.context(request.hotwords)
        self._language = self._request.language
        self._tokens: list[int] = []
        self._work: Steps[Hypothesis] | None = None
        self._deltas: list[Delta] = []

    def ask(self, query: Query) -> None:
        self.drop()
        self._work = self._answer(query)

    def advance(self) -> Hypothesis | Failure | None:
        assert self._work is not None, "stepped without a query"
        answer: Hypothesis | Failure
        try:
            return next(self._work)
        except StopIteration as finished:
            answer = finished.value
        except _VllmError as error:
            answer = Failure(str(error))
        self.drop()
        return answer

    def drop(self) -> None:
        """Give up the query, with its audio and whatever vLLM is doing for it."""
        self._abort()
        self._work = None

    def _abort(self) -> None:
        if self.generation:
            self.generation.abort()
        self.generation, self.decoding, self._deltas = None, False, []

    def _answer(self, query: Query) -> Steps[Hypothesis]:
        vocabulary, request, audio = self._vocabulary, self._request, query.audio
        with self.trace.stage(Stage.PREPARE):
            settled = vocabulary.spell(query.settled_text, self._tokens)
        language, no_speech, writing = self._language if settled else "", 0.0, None
        if not language:
            # The model's opinion of the language is a by-product of reading a prompt that names
            # one. If the guess was right, the same request goes on to write the text.
            guess = self._language or request.likely_language or next(iter(vocabulary.languages))
            begun = self._begin(audio, guess, [], [], detect=True)
            language, no_speech = yield from self._detect()
            if language == guess and not (self._context or settled):
                writing = yield from self._write(begun)
        if writing is None:
            writing = yield from self._write(self._begin(audio, language, self._context, settled))
        text = vocabulary.text(writing.tokens)
        self._language, self._tokens = language, writing.tokens
        if not settled:
            no_speech = chance_of_no_speech(writing.log_probabilities, no_speech)
        return Hypothesis(
            text,
            language,
            cut_short=writing.cut_short and bool(text),
            ending_in_doubt=writing.ending_in_doubt,
            no_speech=no_speech,
        )

    def _begin(
        self,
        audio: Samples,
        language: str,
        context: Sequence[int],
        settled: Sequence[int],
        *,
        detect: bool = False,
    ) -> Writing:
        """Put a new request in place of the last, unless `settled` leaves no room for more."""
        self._abort()
        vocabulary = self._vocabulary
        prompt = [*context, *vocabulary.prompt(language)]
        room = self._decoder_tokens - len(prompt) - 1
        writing = Writing(vocabulary, settled, len(audio) / SAMPLE_RATE_HZ, room)
        if not writing.done:
            self.trace.count("windows_encoded")
            recording = {"audio": (np.pad(audio, (_LEAD_SAMPLES, 0)), SAMPLE_RATE_HZ)}
            self.generation = self._generate(
                {
                    "encoder_prompt": {"prompt": "", "multi_modal_data": recording},
                    "decoder_prompt": {"prompt_token_ids": [*prompt, *settled]},
                },
                temperature=0,
                max_tokens=writing.max_tokens - len(settled),
                stop_token_ids=[vocabulary.end],
                logit_bias=dict.fromkeys(vocabulary.unwritten, _RULED_OUT),
                logprobs=0,
                prompt_logprobs=RANKED_TOKENS if detect else None,
            )
        return writing

    def _detect(self) -> Steps[tuple[str, float]]:
        """The language, and the probability that there is no speech."""
        yield from self._receive()
        vocabulary, after_start = self._vocabulary, self._deltas[0].prompt_log_probabilities[1]
        odds = {token: math.exp(score) for token, score in after_start.items()}
        by_language = {code: odds.get(token, 0.0) for code, token in vocabulary.languages.items()}
        return choose_language(by_language, self._request), odds.get(vocabulary.no_speech, 0.0)

    def _write(self, writing: Writing) -> Steps[Writing]:
        while not writing.done:
            yield from self._receive()
            delta = self._deltas.pop(0)
            for token, score in zip(delta.token_ids, delta.log_probabilities, strict=True):
                # On a GPU vLLM can't rule out as many tokens as there are timestamps.
                if token <= self._vocabulary.end and not writing.done:
                    writing.take(token, score)
            if delta.ending and not writing.done:
                writing.done = writing.cut_short = True
        self.trace.count("tokens", len(writing.log_probabilities))
        if writing.cut_short:
            self.trace.count("hypotheses_cut_short")
        return writing

    def _receive(self) -> Steps[None]:
        """Wait until there is a delta to read."""
        assert self.generation is not None
        while not self._deltas:
            self._deltas = self.generation.take()
            if not self._deltas:
                yield
        if self._deltas[0].ending is Ending.ERROR:
            raise _VllmError(self._deltas[0].detail)
        self.decoding = True
