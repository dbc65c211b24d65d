import time
from dataclasses import dataclass

from antiphon_scripted.faults import Faults
from antiphon_workers.runtime.engine import RequestError
from antiphon_workers.runtime.recognition import (
    SAMPLE_RATE_HZ,
    Hypothesis,
    Query,
    RecognitionEngine,
    RecognitionInfo,
    UtteranceRequest,
)
from antiphon_workers.runtime.trace import Stage, Trace, stage


@dataclass
class Utterance:
    request: UtteranceRequest
    trace: Trace
    query: Query | None = None


class ScriptedListener(RecognitionEngine):
    def __init__(self, context):
        self.options = context.options
        self.faults = Faults(self.options["control"])
        self.faults.on_load()
        self.info = RecognitionInfo(
            languages=tuple(self.options["languages"]),
            precision="fp32",
            max_batch=self.options["max_batch"],
            hotwords=True,
            language_detection=True,
            short_seconds=0,  # Its words come from the length of the audio, which context adds to.
        )

    def start(self, request, trace):
        if "TOO-MANY" in request.hotwords:
            raise RequestError("there is no room for that hotword")
        return Utterance(request, trace)

    def ask(self, state, query):
        state.query = query

    def step(self, batch):
        self.faults.on_step()
        with stage(Stage.DECODE, [state.trace for state in batch]):
            time.sleep(self.options["decode_ms"] / 1000)
            return [self.answer(state) for state in batch]

    def answer(self, state):
        """Numbered words, named after the first hotword so that callers can be told apart."""
        name = next(iter(state.request.hotwords), "word")
        count = max(1, len(state.query.audio) * self.options["words_per_second"] // SAMPLE_RATE_HZ)
        count = max(count, len(state.query.settled_text.split()))
        text = " ".join(f"{name}{number}" for number in range(count))
        return Hypothesis(text, state.request.language or "en")
