"""Addresses, and the rule against serving a network with no authentication."""

import ipaddress
import logging

from antiphon_server.config import Config, Wyoming
from antiphon_server.errors import StartError

log = logging.getLogger(__name__)


def check_exposure(config: Config, *, has_tokens: bool) -> None:
    _check_wyoming(config.wyoming)
    listens = {"listen": config.listen, "http.listen": config.http.listen}
    exposed = [a for key, a in listens.items() if a is not None and not _is_local(key, a)]
    if not exposed or (config.tls and config.tls.client_ca_file):
        return
    if not (has_tokens or config.auth.allow_unauthenticated):
        raise StartError(
            f"listening on {exposed[0]} would let anybody who can reach it in. Give tokens "
            "(auth.tokens_file or ANTIPHON_AUTH_TOKENS) or mutual TLS (tls.client_ca_file); or, "
            "if a sidecar proxy checks callers, set auth.allow_unauthenticated = true"
        )
    if has_tokens and not config.tls:
        log.warning("tokens cross the network in the clear, unless a proxy adds TLS; see [tls]")


def host_and_port(key: str, address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16):
        raise StartError(f"{key} must be HOST:PORT, such as 127.0.0.1:50051, not {address!r}")
    return host, int(port)


def socket_path(address: str) -> str:
    scheme, _, path = address.partition(":")
    return path.removeprefix("//") if scheme == "unix" else ""


def _check_wyoming(table: Wyoming) -> None:
    """Neither tokens nor TLS reach this port, so it has a permission of its own."""
    listen = table.listen
    if listen and not (_is_local("wyoming.listen", listen) or table.allow_unauthenticated):
        raise StartError(
            f"Wyoming has no tokens and no TLS, so listening on {listen} would let anybody who can "
            "reach it in. If you trust that network, set wyoming.allow_unauthenticated = true"
        )


def _is_local(key: str, address: str) -> bool:
    if key == "listen" and socket_path(address):
        return True
    host, _ = host_and_port(key, address)
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"
