"""`POST /antiphon/v1/transcripts/FORMAT`: a stream's finals as subtitles or text.

It is for the playground and other clients of the WebSocket, which have no writer of their own.
"""

import asyncio
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from google.protobuf import json_format
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from antiphon.v1.recognition_pb2 import Transcript, Word
from antiphon_client import transcripts
from antiphon_server.calls.api import Api
from antiphon_server.errors import CallError, Reason
from antiphon_server.frontends.http import bodies
from antiphon_server.ports.parsing import json_object

_FORMATS = {
    "srt": (transcripts.srt, "text/plain"),
    "vtt": (transcripts.vtt, "text/vtt"),
    "txt": (transcripts.text, "text/plain"),
}
# Each is about six hours of speech.
_MOST_BYTES = 8 << 20
_MOST_FINALS = 10_000
_MOST_CHARACTERS = 400_000

_LATEST_MS = 1e12
_WRITER = ThreadPoolExecutor(1, "transcripts")
"""Off the event loop, and one at a time, since parsed finals are many times their JSON's size."""


async def write(api: Api, request: Request) -> Response:
    if (name := request.path_params["format"]) not in _FORMATS:
        raise HTTPException(404)
    writer, media_type = _FORMATS[name]
    name_channels = request.query_params.get("name_channels") == "true"
    with bodies.arrival_of(api, request) as arrival:
        body = io.BytesIO()
        async for chunk in bodies.read(request, arrival, _MOST_BYTES, "this route"):
            body.write(chunk)
        body.seek(0)
        written = await asyncio.get_running_loop().run_in_executor(
            _WRITER, writer, _finals(body), name_channels
        )
    return Response(written, media_type=media_type, headers={"x-content-type-options": "nosniff"})


def _finals(body: io.BytesIO) -> Iterator[Transcript]:
    characters = 0
    for number, line in enumerate(body, 1):
        if number > _MOST_FINALS:
            raise _too_much(f"{_MOST_FINALS} lines")
        if line.strip():
            final = _parse(line, f"line {number}")
            in_words = sum(len(word.text) + 1 for word in final.words)
            characters += max(len(final.text), in_words)
            if characters > _MOST_CHARACTERS:
                raise _too_much(f"{_MOST_CHARACTERS} characters")
            yield final


def _parse(line: bytes, what: str) -> Transcript:
    try:
        final = json_format.ParseDict(json_object(line, what), Transcript())
    except (ValueError, TypeError, OverflowError, json_format.ParseError) as error:
        message = f"{what} is not a Transcript in proto3 JSON: {error}"
        raise CallError(Reason.INVALID_EVENT, message) from None
    spans: list[Transcript | Word] = [final, *final.words]
    if not all(0 <= ms < _LATEST_MS for span in spans for ms in (span.start_ms, span.end_ms)):
        raise CallError(Reason.INVALID_EVENT, f"{what} has a time that no recording has")
    return final


def _too_much(amount: str) -> CallError:
    message = f"the transcript has over {amount}; give the recording to `antiphon transcribe`"
    return CallError(Reason.LIMIT_EXCEEDED, message)
