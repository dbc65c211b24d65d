"""Bearer tokens: where they come from, and what each may call."""

import hashlib
import hmac
import os
import re
from collections.abc import Awaitable, Callable, Iterable
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeAlias

import grpc

from antiphon_server.config import Auth, read_text
from antiphon_server.errors import CallError, Reason, StartError
from antiphon_server.frontends.grpc.boundary import Context, rpc

Metadata: TypeAlias = Iterable[Any] | None

_OPEN_SERVICE = "/grpc.health.v1.Health/"
_ADMIN_SERVICE = "/antiphon.v1.OperationsService/"
# The exceptions are listed, so that a new operation is closed until somebody opens it.
_OPERATIONS_FOR_CALLERS = {"ListModels", "GetStatus", "ProfileBatch"}


class Role(IntEnum):
    STRANGER = 0
    CALLER = 1
    ADMIN = 2


class Tokens:
    """The accepted tokens. With none, everybody is an admin."""

    def __init__(self, config: Auth) -> None:
        sources = {
            Role.CALLER: _read(config.tokens_file, "ANTIPHON_AUTH_TOKENS"),
            Role.ADMIN: _read(config.admin_tokens_file, "ANTIPHON_AUTH_ADMIN_TOKENS"),
        }
        self._digests = [(_digest(t), role) for role, tokens in sources.items() for t in tokens]

    @property
    def required(self) -> bool:
        return bool(self._digests)

    def role(self, metadata: Metadata) -> Role:
        if not self.required:
            return Role.ADMIN
        header = next((value for key, value in metadata or () if key == "authorization"), "")
        scheme, _, token = header.partition(" ")
        # Digests are of one length, and all are compared, so the time taken tells nothing.
        given = _digest(token.strip() if scheme.lower() == "bearer" else "")
        matches = [role for digest, role in self._digests if hmac.compare_digest(digest, given)]
        return max(matches, default=Role.STRANGER)


class Gate(grpc.aio.ServerInterceptor):
    """Checks the token when a call arrives. One that passes gets its own handler, unwrapped."""

    def __init__(self, tokens: Tokens, on_refusal: Callable[[Reason], None]) -> None:
        self._tokens = tokens
        self._on_refusal = on_refusal

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        role = self._tokens.role(handler_call_details.invocation_metadata)
        if role >= _needed_for(handler_call_details.method):
            return await continuation(handler_call_details)
        error = _refusal(role)
        self._on_refusal(error.reason)

        async def refuse(_requests: object, context: Context) -> None:
            async with rpc(context):
                raise error

        # Every kind of call is a stream on the wire, and this kind's request is never read.
        return grpc.stream_stream_rpc_method_handler(refuse)


def _needed_for(method: str) -> Role:
    if method.startswith(_OPEN_SERVICE):
        return Role.STRANGER
    operation = method.removeprefix(_ADMIN_SERVICE)
    return Role.CALLER if operation in (method, *_OPERATIONS_FOR_CALLERS) else Role.ADMIN


def _refusal(role: Role) -> CallError:
    if role is Role.STRANGER:
        return CallError(
            Reason.UNAUTHENTICATED,
            "the token is missing or wrong; send `authorization: Bearer TOKEN` with one that this "
            "server accepts",
        )
    return CallError(
        Reason.ADMIN_REQUIRED, "this operation reaches other callers' work; use an admin token"
    )


def _read(path: Path | None, variable: str) -> list[str]:
    tokens = _parse(read_text(path), str(path)) if path else []
    # Taken out of the environment, which workers inherit.
    if (text := os.environ.pop(variable, None)) is not None:
        tokens += _parse(text, variable)
    return tokens


def _parse(text: str, source: str) -> list[str]:
    lines = (line for line in text.splitlines() if not line.lstrip().startswith("#"))
    tokens = [token for line in lines for part in line.split(",") if (token := part.strip())]
    if not tokens:  # a secret that failed to arrive must not leave the server open
        raise StartError(f"{source} holds no token; put one there, or remove the setting")
    if not all(re.fullmatch(r"[!-~]+", token) for token in tokens):
        raise StartError(
            f"{source} has a token with a space or a character that is not ASCII; separate tokens "
            "with commas or new lines"
        )
    return tokens


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
