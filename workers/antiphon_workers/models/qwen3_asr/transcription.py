"""From an utterance's queries to completions, and from their tokens to hypotheses.

All that a caller sees of the model is decided here, so the two engines behave alike.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import TypeAlias, TypeVar

from antiphon_workers.models.qwen3_asr.checkpoint import Checkpoint
from antiphon_workers.models.qwen3_asr.completion import Completion
from antiphon_workers.models.qwen3_asr.features import Spectrogram
from antiphon_workers.models.qwen3_asr.vocabulary import NO_LANGUAGE, Answer, Vocabulary
from antiphon_workers.runtime.engine import EngineContext, RequestError, SetupError
from antiphon_workers.runtime.recognition import (
    SAMPLE_RATE_HZ,
    Hypothesis,
    Query,
    RecognitionInfo,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Stage, Trace

Result = TypeVar("Result")
Completions: TypeAlias = Generator[Completion, None, Result]
"""Work that yields each completion that it needs, and resumes once that is done."""

MIN_TOKENS = 16
"""The budget of the shortest audio: a header and a few words."""

MAX_TOKENS_PER_SECOND = 100
MAX_HOTWORD_TOKENS = 1024

_MAX_AUDIO_SECONDS = int(RecognitionInfo.max_utterance_seconds) + 1
_FORMAT_TOKENS = 64
"""More than the chat format and a header take."""


class Transcriber:
    """What all utterances share."""

    def __init__(self, context: EngineContext) -> None:
        self._tokens_per_second: float = context.options["tokens_per_second"]
        if not 0 < self._tokens_per_second <= MAX_TOKENS_PER_SECOND:
            raise SetupError(
                f"options.tokens_per_second must be above 0 and at most {MAX_TOKENS_PER_SECOND}"
            )
        self.checkpoint = Checkpoint.read(context.folder)
        self.vocabulary = Vocabulary(context.folder, self.checkpoint)
        self.spectrogram = Spectrogram(self.checkpoint.audio)
        self.max_positions = (
            _FORMAT_TOKENS
            + MAX_HOTWORD_TOKENS
            + _MAX_AUDIO_SECONDS * self.spectrogram.block_positions
            + self.budget(_MAX_AUDIO_SECONDS * SAMPLE_RATE_HZ)
        )

    def budget(self, samples: int) -> int:
        """The most tokens that a hypothesis of so much audio may have."""
        return max(MIN_TOKENS, int(self._tokens_per_second * samples / SAMPLE_RATE_HZ))

    def info(self, precision: str, libraries: Sequence[str], max_batch: int) -> RecognitionInfo:
        return RecognitionInfo(
            languages=tuple(self.checkpoint.languages),
            precision=precision,
            libraries=(*libraries, "tokenizers"),
            max_batch=max_batch,
            hotwords=True,
            language_detection=True,
        )


class Transcription:
    """One utterance. After `ask`, run `completion` and call `advance` until that answers."""

    completion: Completion
    query: Query

    def __init__(self, transcriber: Transcriber, request: UtteranceRequest, trace: Trace) -> None:
        self.trace = trace
        self._transcriber = transcriber
        self._vocabulary = transcriber.vocabulary
        self._request = request
        self._context = ", ".join(request.hotwords)
        if (count := len(self._vocabulary.encode(self._context))) > MAX_HOTWORD_TOKENS:
            raise RequestError(
                f"the hotwords make {count} tokens, and this model takes {MAX_HOTWORD_TOKENS}; "
                "send fewer"
            )
        names = transcriber.checkpoint.languages
        self._codes = {name: code for code, name in names.items()}
        self._forced_name = names.get(request.language, "")
        self._last = Answer(names.get(request.language or request.likely_language, "English"), "")

    def ask(self, query: Query) -> None:
        self.query = query
        self._work = self._answer(query)
        with self.trace.stage(Stage.PREPARE), self.trace.timer("mel"):
            self._windows = self._transcriber.spectrogram.windows(query.audio)
            self.completion = next(self._work)

    def advance(self) -> Hypothesis | None:
        """Go on from a `completion` that is done. None means that there is another to run."""
        self.trace.count("tokens", len(self.completion.tokens))
        try:
            self.completion = next(self._work)
        except StopIteration as finished:
            hypothesis: Hypothesis = finished.value
            return hypothesis
        return None

    def _answer(self, query: Query) -> Completions[Hypothesis]:
        answer = yield from self._continue(query)
        text = (query.settled_text + answer.text).strip()
        if not any(map(str.isalnum, text)):
            text = query.settled_text
        if text:
            self._last = replace(answer, text=text)
        language = self._request.language or self._codes.get(answer.language_name, "")
        cut_short = self.completion.ran_away and bool(text)
        silent = answer.language_name == NO_LANGUAGE and not query.settled_text
        return Hypothesis(text, language, cut_short=cut_short, no_speech=float(silent))

    def _continue(self, query: Query) -> Completions[Answer]:
        """What follows the settled text."""
        vocabulary, settled_text = self._vocabulary, query.settled_text
        name = self._forced_name
        if settled_text:
            name = name or self._last.language_name or NO_LANGUAGE
        elif name and not query.surely_speech and (yield from self._is_silent()):
            return Answer(NO_LANGUAGE, "")

        settled = vocabulary.encode(settled_text)
        last = self._last.text
        draft = vocabulary.encode(
            last[len(settled_text) :] if last.startswith(settled_text) else ""
        )
        if name:
            prefix = vocabulary.header(name) + settled
        else:
            prefix, draft = [], vocabulary.header(self._last.language_name) + draft
        room = max(self._transcriber.budget(len(query.audio)) - len(settled), 1)
        completion = replace(self._completion(prefix, draft, room), settled=settled)
        yield completion
        if completion.cut_short:
            self.trace.count("hypotheses_cut_short")
        return vocabulary.read(completion.tokens, name)

    def _is_silent(self) -> Completions[bool]:
        """A model that is given a header can't say that it heard nothing, so it is asked first.

        That answer proves little, as fine-tunes are taught it for speech of no stated language.
        """
        silence = self._vocabulary.header(NO_LANGUAGE)[:-1]
        yield (completion := self._completion([], silence, len(silence)))
        return completion.tokens == silence

    def _completion(self, prefix: list[int], draft: list[int], room: int) -> Completion:
        return Completion(
            before=self._vocabulary.before_audio(self._context),
            windows=self._windows,
            after=self._vocabulary.after_audio() + prefix,
            end_ids=self._vocabulary.end_ids,
            max_tokens=room,
            decode=self._vocabulary.decode,
            seconds=len(self.query.audio) / SAMPLE_RATE_HZ,
            draft=draft[: room - 1],
        )
