"""What both of Riva's services share: audio formats, refusals, and the way out of a stream."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, cast

from riva.client.proto import riva_audio_pb2 as riva_audio

from antiphon.v1 import common_pb2 as pb
from antiphon.v1.operations_pb2 import Task
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.grpc.boundary import Context, profiled
from antiphon_server.node import Node

_ENCODINGS = {
    riva_audio.ENCODING_UNSPECIFIED: pb.AUDIO_ENCODING_UNSPECIFIED,
    riva_audio.LINEAR_PCM: pb.AUDIO_ENCODING_PCM_S16LE,
    riva_audio.FLAC: pb.AUDIO_ENCODING_FLAC,
    riva_audio.MULAW: pb.AUDIO_ENCODING_MULAW,
    riva_audio.ALAW: pb.AUDIO_ENCODING_ALAW,
    riva_audio.OGGOPUS: pb.AUDIO_ENCODING_OGG_OPUS,
}


def audio_format(encoding: int, rate_hz: int, channels: int = 0) -> pb.AudioFormat:
    if encoding not in _ENCODINGS:
        names = ", ".join(riva_audio.AudioEncoding.Name(known) for known in _ENCODINGS if known)
        message = f"encoding is {encoding}, which is unknown; use one of {names}"
        raise CallError(Reason.INVALID_CONFIG, message)
    return pb.AudioFormat(encoding=_ENCODINGS[encoding], sample_rate_hz=rate_hz, channels=channels)


@asynccontextmanager
async def untranslatable_as_a_call(
    context: Context, node: Node, task: Task.ValueType
) -> AsyncIterator[None]:
    """A unary request that fails in this block is answered, logged and counted like any call."""
    try:
        yield
    except Exception:
        async with profiled(context, node.calls, task):
            raise


def translating(context: Context, translate: Callable[[Any], Any | None]) -> Context:
    """The same call, where each event written is sent as its translation, if it has one."""
    return cast(Context, _Translating(context, translate))


class _Translating:
    def __init__(self, context: Context, translate: Callable[[Any], Any | None]) -> None:
        self._context = context
        self._translate = translate

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    async def write(self, event: Any) -> None:
        if (response := self._translate(event)) is not None:
            await self._context.write(response)
        elif event.HasField("started"):
            await self._context.send_initial_metadata(())  # as a write of `started` would
