"""Every route. `guards.py` asks for a token on those under /v1/ and /antiphon/."""

from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp

from antiphon_server.calls.api import Api
from antiphon_server.errors import CallError
from antiphon_server.frontends.http import errors, streams
from antiphon_server.frontends.http.guards import Guards


def build(api: Api) -> ASGIApp:
    routes = [
        Route("/healthz", partial(_health, api)),
        WebSocketRoute("/antiphon/v1/synthesize", partial(streams.synthesize, api)),
        WebSocketRoute("/antiphon/v1/recognize", partial(streams.recognize, api)),
    ]
    handlers = dict.fromkeys((CallError, HTTPException, Exception), errors.handle)
    return Guards(api, Starlette(routes=routes, exception_handlers=handlers))


async def _health(api: Api, _: Request) -> Response:
    if api.node.serving:
        return PlainTextResponse("serving\n")
    return PlainTextResponse("not serving\n", 503)
