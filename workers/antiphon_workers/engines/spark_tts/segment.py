"""One segment's progress: tokens in from vLLM, windows out to the codec."""

import json

import numpy as np

from antiphon_workers.backends.vllm.generation import Delta, Ending, Generation
from antiphon_workers.engines.spark_tts.tokens import MalformedSpeechError, SpeechParser
from antiphon_workers.engines.spark_tts.windows import Chunker, Window
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.synthesis import Finish, Speech
from antiphon_workers.runtime.trace import Stage, Trace


class Segment:
    def __init__(
        self,
        generation: Generation,
        parser: SpeechParser,
        token_limit: int,
        trace: Trace,
        text: str = "",
    ) -> None:
        """`parser` has already read the voice, if that was in the prompt."""
        self.generation = generation
        self.parser = parser
        self.trace = trace
        self._token_limit = token_limit
        self._text = text
        self._chunker = Chunker()
        self._owes_carry = not parser.has_voice
        self._ending: Ending | None = None
        self._error = ""
        self._last_token_at: float | None = None
        self._token_gaps_s: list[float] = []

    @property
    def waiting_stage(self) -> Stage:
        return Stage.PREFILL if self._last_token_at is None else Stage.DECODE

    def read(self) -> None:
        """Take in the tokens that have arrived."""
        deltas = self.generation.take()
        if self._ending or not deltas:
            return
        voice_before, semantic_before = len(self.parser.voice), len(self.parser.semantic)
        with self.trace.timer("token_parse"):
            try:
                for delta in deltas:
                    self._read(delta)
            except MalformedSpeechError as error:
                self._ending, self._error = Ending.ERROR, str(error)
                self.generation.abort()
        self.trace.count("global_tokens", len(self.parser.voice) - voice_before)
        self.trace.count("semantic_tokens", len(self.parser.semantic) - semantic_before)

    def window(self) -> Window | None:
        """What the codec can decode now. Speech that came before an error is still spoken."""
        return self._chunker.window(len(self.parser.semantic), ended=self._ending is not None)

    def speak(self, window: Window, audio: Samples) -> Speech:
        """The step's result, given the audio of `window`."""
        with self.trace.timer("crossfade"):
            chunk = self._chunker.join(window, audio)
        # The voice binds the call from the moment that it is heard.
        carry = json.dumps(self.parser.preamble).encode() if self._owes_carry else b""
        self._owes_carry = False
        if not window.last:
            return Speech(chunk, carry=carry)
        if self._ending is Ending.LENGTH:
            detail = f"the model had not finished after {self._token_limit} tokens"
            return Speech(chunk, Finish.LENGTH, self._text, detail, carry)
        finish = Finish.ERROR if self._ending is Ending.ERROR else Finish.COMPLETE
        return Speech(chunk, finish, self._text, self._error, carry)

    def silence(self) -> Speech:
        """The step's result if the codec did nothing for this segment."""
        if self._ending and not self.parser.semantic:
            return Speech(finish=Finish.ERROR, detail=self._error)
        return Speech()

    def _read(self, delta: Delta) -> None:
        if delta.token_ids:
            self._time(delta)
        self.parser.feed(delta.token_ids)
        self._ending, self._error = delta.ending, delta.detail
        if delta.ending and self._token_gaps_s:
            self.trace.add_time("inter_token_p99", float(np.percentile(self._token_gaps_s, 99)))
        if delta.ending in (Ending.STOP, Ending.LENGTH):
            self.parser.require_speech()

    def _time(self, delta: Delta) -> None:
        """Go by when tokens left vLLM, since the step that reads them may come much later."""
        if self._last_token_at is None:
            self.trace.add_time("prefill", delta.arrived_at - self.generation.submitted_at)
        else:
            gap_s = (delta.arrived_at - self._last_token_at) / len(delta.token_ids)
            for _ in delta.token_ids:
                self._token_gaps_s.append(gap_s)
                self.trace.add_time("inter_token", gap_s)
                self.trace.add_time("decode" if self.parser.has_voice else "global_tokens", gap_s)
        self._last_token_at = delta.arrived_at


def carried_preamble(carry: bytes) -> list[int]:
    """The token ids that an earlier segment's voice began with."""
    preamble: list[int] = json.loads(carry or b"[]")
    return preamble
