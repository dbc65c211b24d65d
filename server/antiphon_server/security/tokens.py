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
