"""A call's error as an HTTP response. Every route uses OpenAI's shape for it."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response

from antiphon_server.errors import CallError, Code, Reason

log = logging.getLogger(__name__)

_STATUSES = {
    Code.CANCELLED: 499,
    Code.INVALID_ARGUMENT: 400,
    Code.DEADLINE_EXCEEDED: 504,
    Code.NOT_FOUND: 404,
    Code.ALREADY_EXISTS: 409,
    Code.PERMISSION_DENIED: 403,
    Code.RESOURCE_EXHAUSTED: 429,
    Code.FAILED_PRECONDITION: 400,
    Code.INTERNAL: 500,
    Code.UNAVAILABLE: 503,
    Code.UNAUTHENTICATED: 401,
}
_OPENAI_CODES = {
    Reason.UNAUTHENTICATED: "invalid_api_key",
    Reason.UNKNOWN_MODEL: "model_not_found",
    Reason.OVERLOADED: "rate_limit_exceeded",
}
_LONGEST_MESSAGE = 600


class BodyTooLargeError(CallError):
    def __init__(self, message: str) -> None:
        super().__init__(Reason.LIMIT_EXCEEDED, message)


def gone() -> CallError:
    return CallError(Reason.CANCELLED, "the client went away")


def message_of(error: CallError) -> str:
    """Short, and fit to be encoded, whatever of the request it quotes."""
    return str(error)[:_LONGEST_MESSAGE].encode(errors="backslashreplace").decode()


def describe(error: CallError) -> dict[str, str | None]:
    field = re.match(r"([\w.]+): ", message := message_of(error))
    return {
        "message": message,
        "type": "server_error" if _status(error) >= 500 else "invalid_request_error",
        "param": field[1] if field else None,
        "code": _OPENAI_CODES.get(error.reason, error.reason.name.lower()),
        "reason": error.reason.name,
    }


def response(error: CallError) -> Response:
    headers = {}
    if error.reason.code in (Code.RESOURCE_EXHAUSTED, Code.UNAVAILABLE):
        wait_s = error.retry_after_s or 1.0
        headers["retry-after"] = str(math.ceil(wait_s))
        headers["retry-after-ms"] = str(round(wait_s * 1000))
    elif error.reason is Reason.UNAUTHENTICATED:
        headers["www-authenticate"] = "Bearer"
    return JSONResponse({"error": describe(error)}, _status(error), headers)


async def handle(connection: HTTPConnection, error: Exception) -> Response:
    """For whatever a route raises before it has answered."""
    if not isinstance(error, HTTPException):
        return response(error if isinstance(error, CallError) else _fault())
    asked = f"{connection.scope.get('method', 'WebSocket')} {connection.scope['path']}"
    described = describe(CallError(Reason.INVALID_CONFIG, f"{error.detail} ({asked})"))
    body = {"error": described | {"code": None, "reason": None}}
    return JSONResponse(body, error.status_code, error.headers)


@contextmanager
def as_call_errors() -> Iterator[None]:
    """Log a fault of our own, and raise it as an error that the client can be told."""
    try:
        yield
    except CallError:
        raise
    except Exception:
        log.exception("a call failed inside the coordinator")
        raise _fault() from None


def _fault() -> CallError:
    return CallError(Reason.INTERNAL, "the server failed; its log has the traceback")


def _status(error: CallError) -> int:
    return 413 if isinstance(error, BodyTooLargeError) else _STATUSES[error.reason.code]
