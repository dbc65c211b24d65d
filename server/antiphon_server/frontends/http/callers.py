"""Who is calling, from a request's or a WebSocket's headers."""

import base64
from contextlib import suppress

from starlette.requests import HTTPConnection

from antiphon_server.calls.caller import Caller
from antiphon_server.ports.asgi import connection_of

# A browser can set no header on a WebSocket, so it offers its token as a subprotocol.
_OUR_TOKEN = "antiphon.bearer."
_OPENAI_TOKEN = "openai-insecure-api-key."


def caller_of(connection: HTTPConnection) -> Caller:
    """Of a header that is repeated, the first counts."""
    headers = dict(reversed(connection.headers.items()))
    for offer in connection.scope.get("subprotocols", ()):
        if token := _token(offer):
            headers.setdefault("authorization", f"Bearer {token}")
    method = connection.scope["path"].removeprefix("/")
    return Caller("http", method, headers, connection=connection_of(connection.scope))


def _token(offer: str) -> str | None:
    if offer.startswith(_OPENAI_TOKEN):
        return offer.removeprefix(_OPENAI_TOKEN)
    if offer.startswith(_OUR_TOKEN):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(offer.removeprefix(_OUR_TOKEN) + "==").decode()
    return None
