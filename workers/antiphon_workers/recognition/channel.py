"""What one channel of a call carries from each utterance to the next. Pure."""

import numpy as np

from antiphon.worker.v1.checkpoint_pb2 import ChannelState, EndpointState
from antiphon_workers.recognition.endpointing import Endpointer, Rules
from antiphon_workers.runtime.engine import Samples
from antiphon_workers.runtime.recognition import SAMPLE_RATE_HZ

MAX_PAUSE_SAMPLES = 4 * SAMPLE_RATE_HZ
"""After a longer pause, what was said before is no guide to what comes next."""


class Channel:
    """Not kept as a message, since a message holds every value ever set in it until it is freed."""

    def __init__(self, rules: Rules, state: ChannelState) -> None:
        self._endpoint = EndpointState()
        self._endpoint.CopyFrom(state.endpoint)
        self.endpointer = Endpointer(rules, self._endpoint)
        self.detector = state.detector
        self.language = state.language
        self._preceding = np.frombuffer(state.preceding, "<f2")
        self._preceding_end = state.preceding_end
        self._preceding_texts = tuple(state.preceding_texts)

    def preceding(self, start: int) -> tuple[Samples, tuple[str, ...]]:
        """What was said before an utterance that starts here, without the pauses."""
        if start - self._preceding_end > MAX_PAUSE_SAMPLES:
            return np.zeros(0, np.float32), ()
        return self._preceding.astype(np.float32), self._preceding_texts

    def said(self, start: int, audio: Samples, text: str, kept_samples: int) -> None:
        before, texts = self.preceding(start)
        joined = np.concatenate([before, audio.clip(-1, 1)])
        whole = len(joined) <= kept_samples and (texts or not len(before))
        self._preceding_texts = (*texts, text) if whole else ()
        self._preceding = joined[max(len(joined) - kept_samples, 0) :].astype("<f2")
        self._preceding_end = start + len(audio)

    def state(self, next_start: int) -> ChannelState:
        """`next_start` is the earliest that an utterance without a final can start."""
        state = ChannelState(
            endpoint=self._endpoint, detector=self.detector, language=self.language
        )
        if next_start - self._preceding_end <= MAX_PAUSE_SAMPLES:
            state.preceding, state.preceding_end = self._preceding.tobytes(), self._preceding_end
            state.preceding_texts.extend(self._preceding_texts)
        return state
