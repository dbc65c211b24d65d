"""What one channel of a call carries from each utterance to the next. Pure."""

from antiphon.worker.v1.checkpoint_pb2 import ChannelState, EndpointState
from antiphon_workers.recognition.detection.endpointing import Endpointer, Rules
from antiphon_workers.recognition.detection.talker import Talker


class Channel:
    """Not kept as a message, since a message holds every value ever set in it until it is freed."""

    def __init__(self, rules: Rules, state: ChannelState) -> None:
        self._endpoint = EndpointState()
        self._endpoint.CopyFrom(state.endpoint)
        self.endpointer = Endpointer(rules, self._endpoint)
        self.detector = state.detector
        self.talker = Talker(state.talker)

    def state(self) -> ChannelState:
        return ChannelState(
            endpoint=self._endpoint, detector=self.detector, talker=self.talker.levels
        )
