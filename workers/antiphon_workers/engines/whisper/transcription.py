"""From one utterance's queries to hypotheses: what is encoded, decoded and believed."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from antiphon_workers.engines.whisper.model import Memory, Model
from antiphon_workers.engines.whisper.search import Search
from antiphon_workers.engines.whisper.trimming import TRIM_FROM_SAMPLES, Passed, trimmed
from antiphon_workers.engines.whisper.word_times import Alignment, confidences, word_spans
from antiphon_workers.models import Floats
from antiphon_workers.models.whisper.belief import choose_language, invented, may_echo
from antiphon_workers.models.whisper.vocabulary import Vocabulary
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import (
    SAMPLE_RATE_HZ,
    Hypothesis,
    Query,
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

SHORT_SAMPLES = 2 * SAMPLE_RATE_HZ
"""A word or two with their margins, which are too few for the model to tune in to a voice."""

PRECEDING_SECONDS = 4.0
"""Four digits, as they are when the pauses between them are left out."""

CERTAIN_PROBABILITY = 0.9
"""A first word or a language that is this likely needs no help from what was said before."""

CONVINCING_PROBABILITY = 0.5
"""A word that is more likely than not, given what was said before, outweighs other doubts."""


@dataclass(frozen=True)
class _Heard:
    search: Search
    language: str
    language_probability: float
    no_speech: float


class Transcription:
    def __init__(
        self, model: Model, vocabulary: Vocabulary, request: UtteranceRequest, trace: Trace
    ) -> None:
        self._model, self._vocabulary = model, vocabulary
        self._request, self._trace = request, trace
        self._context = vocabulary.context(request.hotwords)
        self._language = request.language
        self.tokens: list[int] = []
        """The last hypothesis, which is the draft for the next."""
        self.passed = Passed()

    def answer(self, query: Query) -> Steps[Hypothesis]:
        hypothesis, certainty = yield from self._alone(query)
        short = query.final and len(query.audio) <= SHORT_SAMPLES
        if short and len(query.preceding) and certainty < CERTAIN_PROBABILITY:
            return (yield from self._after_preceding(query, hypothesis, certainty))
        return hypothesis

    def _alone(self, query: Query) -> Steps[tuple[Hypothesis, float]]:
        """The hypothesis, and the probability that one made with context has to beat."""
        vocabulary, passed = self._vocabulary, self.passed
        with self._trace.stage(Stage.PREPARE):
            settled = vocabulary.spell(query.settled_text, self.tokens)
        if query.final or tuple(settled[: len(passed.tokens)]) != passed.tokens:
            passed = Passed()
        skip = len(passed.tokens)
        audio, settled = query.audio[passed.samples :], settled[skip:]
        language = self._language if query.settled_text else ""
        memory = yield from self._encode(audio)
        heard = yield from self._hear(memory, language, settled, self.tokens[skip:], skip)

        search, tokens = heard.search, heard.search.tokens
        if not query.settled_text and (
            not any(map(str.isalnum, vocabulary.text(tokens)))
            or (not query.surely_speech and invented(search.log_probabilities, heard.no_speech))
        ):
            tokens = []
        words: tuple[TimedWord, ...] = ()
        trims = self._model.shortened and settled and len(audio) > TRIM_FROM_SAMPLES
        room = self._model.max_tokens - len(vocabulary.prompt(heard.language))
        if (query.final or trims) and 0 < len(tokens) <= room:
            yield
            with self._trace.stage(Stage.DECODE), self._trace.timer("word_times"):
                alignment, confidence = self._align(audio, search, query)
                words = alignment.words(confidence)
            if not query.final:
                spans = word_spans(vocabulary, tokens)
                self.passed, words = trimmed(passed, len(audio), settled, words, spans), ()
        self._language, self.tokens = heard.language, [*passed.tokens, *tokens]
        text = vocabulary.text(self.tokens)
        cut_short, in_doubt = search.cut_short and bool(text), search.ending_in_doubt
        hypothesis = Hypothesis(text, heard.language, words, cut_short, ending_in_doubt=in_doubt)
        return hypothesis, 1.0 if query.settled_text else self._certainty(heard)

    def _certainty(self, heard: _Heard) -> float:
        switched = heard.language != (self._request.language or self._request.likely_language)
        if switched and heard.language_probability >= CERTAIN_PROBABILITY:
            return 1.0  # Speech in another language would only mislead.
        return math.exp(heard.search.log_probabilities[0])

    def _after_preceding(
        self, query: Query, alone: Hypothesis, certainty: float
    ) -> Steps[Hypothesis]:
        """Hear both together, and keep the words that fall in the utterance.

        The earlier words are given as text only on a second try, as a wrong one misleads the model.
        """
        self._trace.count("heard_with_context")
        audio = np.concatenate([query.preceding, query.audio])
        memory = yield from self._encode(audio)
        prefixes: list[list[int]] = [[]]
        if query.preceding_texts:
            listed = " ".join(text.rstrip(".,") + "," for text in query.preceding_texts)
            prefixes.append(self._vocabulary.encode(listed))
        best = alone
        best_probability = max(certainty, 0.0 if query.surely_speech else CONVINCING_PROBABILITY)
        for prefix in prefixes:
            heard = yield from self._hear(memory, "", prefix, [], 0)
            search = heard.search
            if search.cut_short or not search.tokens:
                continue
            yield
            with self._trace.stage(Stage.DECODE), self._trace.timer("word_times"):
                alignment, confidence = self._align(audio, search, query)
                first = alignment.first_token_after(len(query.preceding))
                if first is None or first < len(prefix):
                    continue
                words = alignment.words(confidence, first, len(query.preceding))
            probability = math.exp(search.log_probabilities[first - len(prefix)])
            text = self._vocabulary.text(search.tokens[first:])
            # Context may mend words. Any more than were heard without it came from the context.
            added = len(words) > max(len(alone.words), 1) or (
                hotwords.looks_copied(text, self._request.hotwords)
                and not hotwords.sounds_like(text, alone.text)
            )
            if probability > best_probability and not added:
                best, best_probability = Hypothesis(text, heard.language, words), probability
                if probability >= CONVINCING_PROBABILITY:
                    break
        return best

    def _hear(
        self, memory: Memory, language: str, settled: list[int], draft: list[int], passed: int
    ) -> Steps[_Heard]:
        """`passed` counts the tokens before `settled`. A final must have room for them too."""
        vocabulary, request = self._vocabulary, self._request
        probability, no_speech = 1.0, 0.0
        if not language:
            with self._trace.stage(Stage.DECODE), self._trace.timer("detect"):
                language, probability, no_speech = self._detect(memory)

        prompt = vocabulary.prompt(language)
        room = self._model.max_tokens - len(self._context + prompt) - passed - 1
        search_after = partial(
            Search,
            self._model,
            vocabulary,
            memory,
            prompt=prompt,
            settled=settled,
            draft=draft,
            room=room,
        )
        search = yield from self._run(search_after(context=self._context))
        text = vocabulary.text(search.tokens)
        if self._context and may_echo(text, no_speech, request.hotwords):
            unprompted = yield from self._run(search_after(context=[]))
            if not hotwords.sounds_like(text, vocabulary.text(unprompted.tokens)):
                search = unprompted
        return _Heard(search, language, probability, no_speech)

    def _encode(self, audio: Samples) -> Steps[Memory]:
        trace = self._trace
        with trace.stage(Stage.PREPARE), trace.timer("mel"):
            x = self._model.mel(audio)
        for part in range(self._model.encoder_parts):
            with trace.stage(Stage.PREFILL), trace.timer("encoder"):
                x = self._model.encode(part, x)
            yield
        with trace.stage(Stage.PREFILL), trace.timer("cross_attention_cache"):
            return self._model.remember(x, len(audio))

    def _detect(self, memory: Memory) -> tuple[str, float, float]:
        """The language, its probability, and the probability that there is no speech."""
        vocabulary, request = self._vocabulary, self._request
        logits = self._model.logits(self._model.decode(memory, [vocabulary.start]).hidden)[0]
        odds = np.exp(logits - logits.max())
        no_speech = float(odds[vocabulary.no_speech] / odds.sum())
        by_language = {code: float(odds[token]) for code, token in vocabulary.languages.items()}
        return *choose_language(by_language, request), no_speech

    def _run(self, search: Search) -> Steps[Search]:
        trace = self._trace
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

    def _align(
        self, audio: Samples, search: Search, query: Query
    ) -> tuple[Alignment, Floats | None]:
        """Confidence costs a pass of the output layer, so it is only for a caller who sees it."""
        reading, confidence = search.reading(), None
        if query.final and self._request.word_times:
            confidence = confidences(self._model, self._vocabulary, search.tokens, reading.hidden)
        return Alignment(self._vocabulary, audio, search.tokens, reading.attention), confidence
