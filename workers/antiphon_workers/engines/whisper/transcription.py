"""From queries to hypotheses: what is encoded and decoded, and the evidence that comes of it."""

import weakref
from collections.abc import Generator
from typing import TypeAlias, TypeVar

import numpy as np

from antiphon_workers.engines.whisper.model import Memory, Model
from antiphon_workers.engines.whisper.search import Search
from antiphon_workers.engines.whisper.word_times import Alignment, confidences
from antiphon_workers.models.whisper.belief import chance_of_no_speech, choose_language
from antiphon_workers.models.whisper.vocabulary import Vocabulary
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import Hypothesis, Query, TimedWord, UtteranceRequest
from antiphon_workers.runtime.trace import Stage, Trace

Result = TypeVar("Result")
Steps: TypeAlias = Generator[None, None, Result]
"""Work that yields at the end of each step."""

PASSES_PER_STEP = 4
"""Decoder passes that take about as long as one layer of the encoder."""


class LastMemory:
    """The latest encoding, while its audio lives, so that a second decode of that is cheap."""

    def __init__(self) -> None:
        self._kept: tuple[weakref.ref[Samples], Memory] | None = None

    def of(self, audio: Samples) -> Memory | None:
        kept = self._kept
        return kept[1] if kept and kept[0]() is audio else None

    def keep(self, audio: Samples, memory: Memory) -> None:
        self._kept = weakref.ref(audio, self._forget), memory

    def _forget(self, _: object) -> None:
        self._kept = None


class Transcription:
    def __init__(
        self,
        model: Model,
        vocabulary: Vocabulary,
        last: LastMemory,
        request: UtteranceRequest,
        trace: Trace,
    ) -> None:
        self._model, self._vocabulary, self._last = model, vocabulary, last
        self._request, self._trace = request, trace
        self._context = vocabulary.context(request.hotwords)
        self._language = request.language
        self._tokens: list[int] = []
        """The last hypothesis, which is the draft for the next."""

    def answer(self, query: Query) -> Steps[Hypothesis]:
        vocabulary, trace = self._vocabulary, self._trace
        with trace.stage(Stage.PREPARE):
            settled = vocabulary.spell(query.settled_text, self._tokens)
        memory = self._last.of(query.audio) or (yield from self._encode(query.audio))
        language, no_speech = self._language if settled else "", 0.0
        with trace.stage(Stage.DECODE), trace.timer("detect"):
            if not language:
                odds, no_speech = self._detect(memory)
                language = choose_language(odds, self._request)
            languages = tuple(self._language_of(memory.within(*span)) for span in query.spans)

        prompt = vocabulary.prompt(language)
        search = Search(
            self._model,
            vocabulary,
            memory,
            context=self._context,
            prompt=prompt,
            settled=settled,
            draft=self._tokens,
            room=self._model.max_tokens - len(self._context + prompt) - 1,
        )
        yield from self._run(search)
        self._language, self._tokens = language, search.tokens
        text = vocabulary.text(search.tokens)
        words: tuple[TimedWord, ...] = ()
        fits = len(prompt + search.tokens) <= self._model.max_tokens
        if (query.final or query.timed) and text and fits:
            yield
            with trace.stage(Stage.DECODE), trace.timer("word_times"):
                words = self._words(query, search, len(settled))
            text = _spaced_like(words, text)
        if not settled:
            no_speech = chance_of_no_speech(search.log_probabilities, no_speech)
        if self._context:  # Only a hearing with hotwords is ever checked against another.
            self._last.keep(query.audio, memory)
        return Hypothesis(
            text,
            language,
            words,
            search.cut_short and bool(text),
            ending_in_doubt=search.ending_in_doubt,
            no_speech=no_speech,
            languages=languages,
        )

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

    def _detect(self, memory: Memory) -> tuple[dict[str, float], float]:
        """The odds of each language, and the probability that there is no speech."""
        vocabulary = self._vocabulary
        logits = self._model.logits(self._model.decode(memory, [vocabulary.start]).hidden)[0]
        odds = np.exp(logits - logits.max())
        by_language = {code: float(odds[token]) for code, token in vocabulary.languages.items()}
        return by_language, float(odds[vocabulary.no_speech] / odds.sum())

    def _language_of(self, memory: Memory) -> tuple[str, float]:
        odds, _ = self._detect(memory)
        language = max(odds, key=odds.__getitem__)
        return language, odds[language] / (sum(odds.values()) or 1)

    def _run(self, search: Search) -> Steps[None]:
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

    def _words(self, query: Query, search: Search, settled: int) -> tuple[TimedWord, ...]:
        """Settled tokens' confidence costs a pass, so it is only for a caller who sees it."""
        reading, tokens = search.reading(), search.tokens
        confidence = np.ones(len(tokens), np.float32)
        confidence[settled:] = np.exp(search.log_probabilities[: len(tokens) - settled])
        if settled and query.final and self._request.word_times:
            hidden = reading.hidden[: settled + 2]
            confidence[:settled] = confidences(
                self._model, self._vocabulary, tokens[:settled], hidden
            )
        return Alignment(self._vocabulary, query.audio, tokens, reading.attention).words(
            confidence, settled
        )


def _spaced_like(words: tuple[TimedWord, ...], text: str) -> str:
    """The text, with a space where the words part a numeral."""
    parted, rest = "", text
    for word in words:
        gap, _, rest = rest.partition(word.text)
        parts = parted[-1:].isdigit() and word.text[0].isdigit() and gap in ("", "-")
        parted += (" " if parts else gap) + word.text
    return parted + rest
