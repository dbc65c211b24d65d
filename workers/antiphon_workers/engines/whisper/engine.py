"""The `whisper` engine."""

import math
import struct
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from antiphon_workers.engines.whisper import graphs
from antiphon_workers.engines.whisper.checkpoint import read_settings
from antiphon_workers.engines.whisper.model import Memory, Model
from antiphon_workers.engines.whisper.search import Search
from antiphon_workers.engines.whisper.trimming import TRIM_FROM_SAMPLES, Passed, trimmed
from antiphon_workers.engines.whisper.vocabulary import Vocabulary
from antiphon_workers.engines.whisper.window import is_short
from antiphon_workers.engines.whisper.word_times import time_words, word_spans
from antiphon_workers.models.clip import spoken_clip
from antiphon_workers.runtime.cache import CacheError, derived
from antiphon_workers.runtime.engine import EngineContext, Samples, SetupError
from antiphon_workers.runtime.recognition import (
    SAMPLE_RATE_HZ,
    Hypothesis,
    Query,
    RecognitionEngine,
    RecognitionInfo,
    TimedWord,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Stage, Trace
from antiphon_workers.text import hotwords

Result = TypeVar("Result")
Steps: TypeAlias = Generator[None, None, Result]
"""Work that yields at the end of each step."""

PASSES_PER_STEP = 4
"""Decoder passes that take about as long as one layer of the encoder."""

BASE_TOKENS = 24
TOKENS_PER_SECOND = 30
"""English takes about 4, but scripts that Whisper spells byte by byte take several times that."""

NO_SPEECH_PROBABILITY = 0.6
MIN_LOG_PROBABILITY = -1.0
"""Whisper's own test for silence: it suspects that there is no speech, and doubts its words."""

STOCK_PHRASE_TOKENS = 8
GUESS_PROBABILITY = 0.15
"""An invented "Thank you." starts with a guess and is then finished with confidence, so its mean
probability hides it."""

LIKELY_LANGUAGE_ODDS = 20
"""How much the speaker's last language is favoured. A sentence in another overrules it easily."""


@dataclass
class Utterance:
    request: UtteranceRequest
    trace: Trace
    context: list[int]
    language: str
    tokens: list[int] = field(default_factory=list)
    """The last hypothesis, which is the draft for the next."""
    passed: Passed = field(default_factory=Passed)
    work: Steps[Hypothesis] | None = None


class WhisperEngine(RecognitionEngine[Utterance]):
    def __init__(self, context: EngineContext) -> None:
        context.require_cpu()
        short_window = is_short(context)
        try:
            build = partial(graphs.write_graphs, context.folder)
            self._model = Model(
                derived(context, "whisper", context.digests, build), context.threads
            )
            self._vocabulary = Vocabulary(
                context.folder, self._model.vocabulary_size, read_settings(context.folder)
            )
        except CacheError:
            raise
        except (SetupError, LookupError, ValueError, struct.error) as error:
            raise SetupError(
                f"the model's files are not a whole Whisper checkpoint ({error!r}); point `source` "
                "at one in Transformers' or CTranslate2's format"
            ) from error
        if short_window:
            self._model.shorten_window(spoken_clip())
        self.info = RecognitionInfo(
            languages=tuple(self._vocabulary.languages),
            precision="int8",
            libraries=("onnxruntime", "tokenizers"),
            word_times=True,
            hotwords=True,
            language_detection=True,
        )

    def start(self, request: UtteranceRequest, trace: Trace) -> Utterance:
        request = replace(request, language=request.language or self._vocabulary.own_language)
        context = self._vocabulary.context(request.hotwords)
        return Utterance(request, trace, context, request.language)

    def ask(self, state: Utterance, query: Query) -> None:
        state.work = self._answer(state, query)

    def step(self, batch: Sequence[Utterance]) -> list[Hypothesis | None]:
        return [_step(utterance) for utterance in batch]

    def release(self, state: Utterance) -> None:
        state.work = None

    def _answer(self, utterance: Utterance, query: Query) -> Steps[Hypothesis]:
        vocabulary, request, trace = self._vocabulary, utterance.request, utterance.trace
        with trace.stage(Stage.PREPARE):
            settled = vocabulary.spell(query.settled_text, utterance.tokens)
        passed, with_times = utterance.passed, query.final and request.word_times
        if query.final or tuple(settled[: len(passed.tokens)]) != passed.tokens:
            passed = Passed()
        audio, settled = query.audio[passed.samples :], settled[len(passed.tokens) :]
        memory = yield from self._encode(audio, trace)
        language, no_speech = utterance.language, 0.0
        if not (query.settled_text and language):
            with trace.stage(Stage.DECODE), trace.timer("detect"):
                language, no_speech = self._detect(memory, request)

        prompt = vocabulary.prompt(language)
        # The text that was passed counts too, since a final must hold all of it.
        room = self._model.max_tokens - len(utterance.context + prompt) - len(passed.tokens) - 1
        search_after = partial(
            Search,
            self._model,
            vocabulary,
            memory,
            settled=settled,
            draft=utterance.tokens[len(passed.tokens) :],
            max_tokens=min(BASE_TOKENS + TOKENS_PER_SECOND * len(audio) // SAMPLE_RATE_HZ, room),
        )
        search = yield from _run(search_after(prompt=utterance.context + prompt), trace)
        text = vocabulary.text(search.tokens)
        if utterance.context and (
            no_speech > NO_SPEECH_PROBABILITY or hotwords.looks_copied(text, request.hotwords)
        ):
            unprompted = yield from _run(search_after(prompt=prompt), trace)
            if not hotwords.sounds_like(text, vocabulary.text(unprompted.tokens)):
                search = unprompted

        tokens = search.tokens
        if not query.settled_text and (
            not any(map(str.isalnum, vocabulary.text(tokens)))
            or (not query.surely_speech and _invented(search, no_speech))
        ):
            tokens = []
        words: tuple[TimedWord, ...] = ()
        long_interim = len(audio) > TRIM_FROM_SAMPLES and not query.final
        trims = long_interim and settled and self._model.shortened
        if (with_times or trims) and 0 < len(tokens) <= self._model.max_tokens - len(prompt):
            yield
            with trace.stage(Stage.DECODE), trace.timer("word_times"):
                words = time_words(self._model, vocabulary, memory, audio, prompt, tokens)
            if trims:
                spans = word_spans(vocabulary, tokens)
                utterance.passed = trimmed(passed, len(audio), settled, words, spans)
        utterance.language, utterance.tokens = language, [*passed.tokens, *tokens]
        return Hypothesis(vocabulary.text(utterance.tokens), language, words if with_times else ())

    def _encode(self, audio: Samples, trace: Trace) -> Steps[Memory]:
        with trace.stage(Stage.PREPARE), trace.timer("mel"):
            x = self._model.mel(audio)
        for part in range(self._model.encoder_parts):
            with trace.stage(Stage.PREFILL), trace.timer("encoder"):
                x = self._model.encode(part, x)
            yield
        with trace.stage(Stage.PREFILL), trace.timer("cross_attention_cache"):
            return self._model.remember(x, len(audio))

    def _detect(self, memory: Memory, request: UtteranceRequest) -> tuple[str, float]:
        """The language, and the probability that there is no speech."""
        vocabulary = self._vocabulary
        logits = self._model.logits(self._model.decode(memory, [vocabulary.start]).hidden)[0]
        odds = np.exp(logits - logits.max())
        no_speech = float(odds[vocabulary.no_speech] / odds.sum())
        if request.likely_language:
            logits[vocabulary.languages[request.likely_language]] += np.log(LIKELY_LANGUAGE_ODDS)
        detected = max(vocabulary.languages, key=lambda code: logits[vocabulary.languages[code]])
        return request.language or detected, no_speech


def _run(search: Search, trace: Trace) -> Steps[Search]:
    while not search.done:
        yield
        with trace.stage(Stage.DECODE):
            for _ in range(PASSES_PER_STEP):
                if not search.done:
                    with trace.timer("decoder"):
                        search.advance()
    trace.count("tokens", len(search.log_probabilities))
    if search.cut_short:
        trace.count("hypotheses_cut_short")
    return search


def _invented(search: Search, no_speech: float) -> bool:
    """Whisper writes something for any noise. These signs also show on some real short words."""
    scores = search.log_probabilities
    if no_speech > NO_SPEECH_PROBABILITY and np.mean(scores) < MIN_LOG_PROBABILITY:
        return True
    return len(search.tokens) <= STOCK_PHRASE_TOKENS and math.exp(scores[0]) < GUESS_PROBABILITY


def _step(utterance: Utterance) -> Hypothesis | None:
    assert utterance.work is not None, "stepped without a query"
    try:
        next(utterance.work)
    except StopIteration as finished:
        hypothesis: Hypothesis = finished.value
        return hypothesis
    return None
