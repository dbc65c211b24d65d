"""Reading a request's body, within its limit and the budget for callers' bytes."""

from collections.abc import AsyncGenerator
from contextlib import closing

from starlette.requests import ClientDisconnect, Request

from antiphon_server.calls.api import Api
from antiphon_server.frontends.http import errors
from antiphon_server.ports.asgi import connection_of
from antiphon_server.ports.intake import SMALL_BYTES, Arrival


def arrival_of(api: Api, request: Request) -> "closing[Arrival]":
    """What is read with it counts as held until it is closed."""
    return closing(Arrival(api.intake, connection_of(request.scope).holdings))


async def read(
    request: Request, arrival: Arrival, most_bytes: int, limit: str
) -> AsyncGenerator[bytes, None]:
    """`limit` names the bound."""
    declared = int(request.headers.get("content-length", 0))
    chunks, size = request.stream(), 0
    arrival.progress(0)
    while max(size, declared) <= most_bytes:
        try:
            async with arrival.reading():
                chunk = await anext(chunks, None)
        except ClientDisconnect:
            raise errors.gone() from None
        if chunk is None:
            arrival.whole()
            return
        size += len(chunk)
        arrival.progress(len(chunk))
        arrival.resize(size, large=size > SMALL_BYTES)
        yield chunk
    raise errors.BodyTooLargeError(f"the request is larger than {limit} allows; send less")
