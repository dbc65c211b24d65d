"""The server's TLS files, read and checked."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

from antiphon_server.config import Tls, read_text
from antiphon_server.errors import StartError


@dataclass(frozen=True)
class Certificates:
    """As PEM, and loaded for a server that uses Python's own TLS."""

    key: bytes = field(repr=False)
    chain: bytes
    client_authorities: bytes | None
    context: ssl.SSLContext = field(compare=False)


def read_certificates(tls: Tls) -> Certificates:
    pair = _pem(tls.key_file), _pem(tls.certificate_file)
    authorities = _pem(tls.client_ca_file) if tls.client_ca_file else None
    # gRPC would report a bad file only as a failure to bind.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(tls.certificate_file, tls.key_file, password="")
    except ssl.SSLError:
        raise StartError(
            f"tls: {tls.certificate_file} and {tls.key_file} are not a PEM certificate and its "
            "unencrypted key"
        ) from None
    if tls.client_ca_file:
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(tls.client_ca_file)
        except ssl.SSLError:
            raise StartError(f"tls: {tls.client_ca_file} holds no PEM certificate") from None
    return Certificates(*pair, authorities, context)


def _pem(path: Path) -> bytes:
    return read_text(path).encode()
