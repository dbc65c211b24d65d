"""The one exception that a failed call raises."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.rpc import error_details_pb2, status_pb2

_DOMAIN = "antiphon"


class AntiphonError(Exception):
    """A call failed. The message names the cause and the remedy."""

    def __init__(
        self,
        code: grpc.StatusCode,
        message: str,
        reason: str = "",
        retry_after_ms: float | None = None,
    ) -> None:
        super().__init__(code, message, reason, retry_after_ms)
        self.code = code
        self.message = message
        self.reason = reason
        """Such as `OVERLOADED`. Empty when the error came from gRPC or a proxy, not the server."""
        self.retry_after_ms = retry_after_ms
        """How long the server asks the caller to wait before trying again, if it says."""

    def __str__(self) -> str:
        return f"{self.message} ({self.reason or self.code.name})"


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise from_rpc_error(error) from None


def from_rpc_error(error: grpc.RpcError) -> AntiphonError:
    # Plain and asyncio calls share no type for their trailers, but both iterate as pairs.
    pairs: Any = error.trailing_metadata() or ()
    trailers = dict(iter(pairs))
    pushback = trailers.get("grpc-retry-pushback-ms", "")
    return AntiphonError(
        error.code(),
        error.details() or "the call failed",
        _reason(trailers.get("grpc-status-details-bin", b"")),
        # A negative pushback means "don't retry".
        float(pushback) if pushback.isdecimal() else None,
    )


def _reason(status: bytes) -> str:
    info = error_details_pb2.ErrorInfo()
    for detail in status_pb2.Status.FromString(status).details:
        if detail.Unpack(info) and info.domain == _DOMAIN:
            return str(info.reason)
    return ""
