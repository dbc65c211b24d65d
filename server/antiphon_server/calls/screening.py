"""Keeps audio that is known to kill a model's workers from reaching them again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from antiphon.v1.recognition_pb2 import RecognitionConfig, StreamRecognizeRequest
from antiphon_server.errors import CallError, Reason
from antiphon_server.media.stored import WholeFile
from antiphon_server.scheduling.poison import Fingerprint, Poisons, fingerprint, remembered

_PIECE_BYTES = 1 << 20


@asynccontextmanager
async def screened_file(
    poisons: Poisons, config: RecognitionConfig, audio: WholeFile
) -> AsyncIterator[None]:
    """Run a file's call in this block. It is read an extra time only if there is a poison."""

    def whole() -> Fingerprint:
        found = fingerprint(config)
        for start in range(0, len(audio), _PIECE_BYTES):
            found = found.extended(audio[start : start + _PIECE_BYTES])
        return found

    if poisons and poisons.has(await asyncio.to_thread(whole)):
        raise remembered()
    try:
        yield
    except CallError as error:
        if error.reason is Reason.POISON_REQUEST:
            poisons.add(await asyncio.to_thread(whole))
        raise


@asynccontextmanager
async def screened_stream(
    poisons: Poisons, config: RecognitionConfig, events: AsyncIterator[StreamRecognizeRequest]
) -> AsyncIterator[AsyncIterator[StreamRecognizeRequest]]:
    """Run a stream's call in this block, on the events that it is given."""
    so_far, known = fingerprint(config), False

    async def screened() -> AsyncIterator[StreamRecognizeRequest]:
        nonlocal so_far, known
        async for event in events:
            data = event.audio.data
            if known := poisons.completed_by(so_far, data):
                raise remembered()
            so_far = so_far.extended(data)
            del data
            yield event
            del event  # it may be large, and the next long in coming

    try:
        yield screened()
    except CallError as error:
        if error.reason is Reason.POISON_REQUEST and not known:
            poisons.add(so_far)
        raise
