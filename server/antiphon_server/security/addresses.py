"""Addresses, TLS, and the rule against serving a network with no authentication."""

import ipaddress
import logging
import socket
import ssl
from pathlib import Path

import grpc

from antiphon_server.config import Config, Tls, read_text
from antiphon_server.errors import StartError

log = logging.getLogger(__name__)


def check_exposure(config: Config, *, has_tokens: bool) -> None:
    if _is_local(config.listen) or (config.tls and config.tls.client_ca_file):
        return
    if not (has_tokens or config.auth.allow_unauthenticated):
        raise StartError(
            f"listening on {config.listen} would let anybody who can reach it in. Give tokens "
            "(auth.tokens_file or ANTIPHON_AUTH_TOKENS) or mutual TLS (tls.client_ca_file); or, "
            "if a sidecar proxy checks callers, set auth.allow_unauthenticated = true"
        )
    if has_tokens and not config.tls:
        log.warning("tokens cross the network in the clear, unless a proxy adds TLS; see [tls]")


def bind(server: grpc.aio.Server, key: str, address: str, tls: Tls | None = None) -> str:
    """Add the address that the setting `key` gives, and return it with its real port."""
    if path := _socket_path(address):
        if _answers(path):  # gRPC would take the path from the server that has it
            raise StartError(f"can't listen on {address}: another server is listening there")
        host, causes = "", "its folder is missing or not writable, or the path is taken or too long"
    else:
        host, _ = host_and_port(key, address)
        causes = "the port is in use, or the host is not this machine"
    try:
        if tls:
            port = server.add_secure_port(address, _credentials(tls))
        else:
            port = server.add_insecure_port(address)
    except RuntimeError:
        raise StartError(f"can't listen on {address}: {causes}") from None
    return f"{host}:{port}" if host else address


def host_and_port(key: str, address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16):
        raise StartError(f"{key} must be HOST:PORT, such as 127.0.0.1:50051, not {address!r}")
    return host, int(port)


def _socket_path(address: str) -> str:
    scheme, _, path = address.partition(":")
    return path.removeprefix("//") if scheme == "unix" else ""


def _answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(path)
        except OSError:
            return False
    return True


def _is_local(address: str) -> bool:
    if _socket_path(address):
        return True
    host, _ = host_and_port("listen", address)
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _credentials(tls: Tls) -> grpc.ServerCredentials:
    pair = _pem(tls.key_file), _pem(tls.certificate_file)
    authorities = _pem(tls.client_ca_file) if tls.client_ca_file else None
    # gRPC would report a bad file only as a failure to bind.
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        trial.load_cert_chain(tls.certificate_file, tls.key_file, password="")
    except ssl.SSLError:
        raise StartError(
            f"tls: {tls.certificate_file} and {tls.key_file} are not a PEM certificate and its "
            "unencrypted key"
        ) from None
    if tls.client_ca_file:
        try:
            trial.load_verify_locations(tls.client_ca_file)
        except ssl.SSLError:
            raise StartError(f"tls: {tls.client_ca_file} holds no PEM certificate") from None
    return grpc.ssl_server_credentials([pair], authorities, require_client_auth=bool(authorities))


def _pem(path: Path) -> bytes:
    return read_text(path).encode()
