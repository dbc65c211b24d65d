"""Who may call what, on any transport."""

from collections.abc import Callable

from antiphon_server.calls.caller import Caller
from antiphon_server.errors import Reason
from antiphon_server.security.certificates import Certificates
from antiphon_server.security.tokens import Role, Tokens, refusal


class Access:
    """A reload replaces the tokens and the certificates, so read them for each use."""

    def __init__(self, tokens: Tokens, certificates: Certificates | None) -> None:
        self.tokens = tokens
        self.certificates = certificates
        self.on_refusal: Callable[[Reason], None] = lambda _: None
        """Hears of those who are turned away before they have a record."""

    def authorize(self, caller: Caller, needed: Role) -> Role:
        """Return the caller's role, or raise `CallError` if it is too low."""
        token = caller.headers.get("authorization", "")
        if (role := self.tokens.role(token) if caller.needs_token else Role.CALLER) < needed:
            error = refusal(role)
            self.on_refusal(error.reason)
            raise error
        if caller.connection and role >= Role.CALLER:
            caller.connection.vouch()
        return role
