"""A recording that killed workers is known again, whole or in any pieces, for a while."""

import pytest

from antiphon.v1.recognition_pb2 import RecognitionConfig, StreamRecognizeRequest
from antiphon_server.calls.screening import screened_file, screened_stream
from antiphon_server.errors import CallError, Reason
from antiphon_server.scheduling.poison import REMEMBERED_S, Poisons

AUDIO = bytes(range(256)) * 40
CONFIG = RecognitionConfig(language="en", request_id="first")


async def whole(poisons, config, audio, *, kills=False):
    async with screened_file(poisons, config, audio):
        if kills:
            raise CallError(Reason.POISON_REQUEST, "workers died")


async def streamed(poisons, config, audio, *, kills=False):
    async def events():
        size = 1000 if kills else 777
        for at in range(0, len(audio), size):
            yield StreamRecognizeRequest(audio={"data": audio[at : at + size]})

    async with screened_stream(poisons, config, events()) as screened:
        assert b"".join([event.audio.data async for event in screened]) == audio
        if kills:
            raise CallError(Reason.POISON_REQUEST, "workers died")


@pytest.mark.parametrize("first", [whole, streamed])
@pytest.mark.parametrize("retry", [whole, streamed])
async def test_a_retry_is_refused_and_other_calls_are_not(first, retry):
    now = [0]
    poisons = Poisons(lambda: now[0])
    with pytest.raises(CallError, match="died"):
        await first(poisons, CONFIG, AUDIO, kills=True)
    now[0] = REMEMBERED_S - 1
    with pytest.raises(CallError, match="within the last"):
        await retry(poisons, RecognitionConfig(language="en", request_id="second"), AUDIO)
    await retry(poisons, CONFIG, AUDIO[:-1] + b"x")
    await retry(poisons, RecognitionConfig(language="fr"), AUDIO)
    now[0] = REMEMBERED_S + 1
    await retry(poisons, CONFIG, AUDIO)
