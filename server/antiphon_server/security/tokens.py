"""Bearer tokens: where they come from, and what each may call."""

import hashlib
import hmac
import os
import re
from enum import IntEnum
from pathlib import Path

from antiphon_server.config import Auth, read_text
from antiphon_server.errors import CallError, Reason, StartError


class Role(IntEnum):
    STRANGER = 0
    CALLER = 1
    ADMIN = 2


_VARIABLES = {Role.CALLER: "ANTIPHON_AUTH_TOKENS", Role.ADMIN: "ANTIPHON_AUTH_ADMIN_TOKENS"}


class Tokens:
    """The accepted tokens. With none, everybody is an admin."""

    def __init__(self, config: Auth, earlier: "Tokens | None" = None) -> None:
        """The variables can be read only once, so a reload takes them from the `earlier` tokens."""
        self._given: dict[Role, list[str]] = (
            earlier._given if earlier else {role: _take(name) for role, name in _VARIABLES.items()}
        )
        files = {Role.CALLER: config.tokens_file, Role.ADMIN: config.admin_tokens_file}
        sources = {role: self._given[role] + _read(path) for role, path in files.items()}
        self._digests = [(_digest(t), role) for role, tokens in sources.items() for t in tokens]

    @property
    def required(self) -> bool:
        return bool(self._digests)

    def role(self, header: str) -> Role:
        """What the value of an `authorization` header allows."""
        if not self.required:
            return Role.ADMIN
        scheme, _, token = header.partition(" ")
        # Digests are of one length, and all are compared, so the time taken tells nothing.
        given = _digest(token.strip() if scheme.lower() == "bearer" else "")
        matches = [role for digest, role in self._digests if hmac.compare_digest(digest, given)]
        return max(matches, default=Role.STRANGER)


def refusal(role: Role) -> CallError:
    """For a caller whose role is too low."""
    if role is Role.STRANGER:
        return CallError(
            Reason.UNAUTHENTICATED,
            "the token is missing or wrong; send `authorization: Bearer TOKEN` with one that this "
            "server accepts",
        )
    return CallError(
        Reason.ADMIN_REQUIRED, "this operation reaches other callers' work; use an admin token"
    )


def _read(path: Path | None) -> list[str]:
    return _parse(read_text(path), str(path)) if path else []


def _take(variable: str) -> list[str]:
    """Out of the environment, which workers inherit."""
    text = os.environ.pop(variable, None)
    return [] if text is None else _parse(text, variable)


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
