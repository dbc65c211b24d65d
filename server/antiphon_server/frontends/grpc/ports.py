"""Binding a gRPC server to an address, with TLS or without."""

import socket
from collections.abc import Callable

import grpc

from antiphon_server.errors import StartError
from antiphon_server.security.addresses import host_and_port, socket_path
from antiphon_server.security.certificates import Certificates


def bind(
    server: grpc.aio.Server, key: str, address: str, tls: Callable[[], Certificates] | None = None
) -> str:
    """Add the address that the setting `key` gives, and return it with its real port."""
    if path := socket_path(address):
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


def _answers(path: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(path)
        except OSError:
            return False
    return True


def _credentials(current: Callable[[], Certificates]) -> grpc.ServerCredentials:
    """gRPC asks at each handshake whether the certificates have changed."""
    loaded = current()

    def configuration() -> grpc.ServerCertificateConfiguration:
        pairs = [(loaded.key, loaded.chain)]
        return grpc.ssl_server_certificate_configuration(pairs, loaded.client_authorities)

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal loaded
        before, loaded = loaded, current()
        return None if loaded == before else configuration()

    mutual = bool(loaded.client_authorities)
    return grpc.dynamic_ssl_server_credentials(configuration(), renewed, mutual)  # type: ignore[arg-type]
