"""The server's TLS files, read and checked."""

import ssl
from dataclasses import dataclass

from antiphon_server.config import Tls, read_text
from antiphon_server.errors import StartError


@dataclass(frozen=True)
class Certificates:
    """They differ only in the protocol that the handshake offers."""

    for_grpc: ssl.SSLContext
    for_http: ssl.SSLContext


def read_certificates(tls: Tls) -> Certificates:
    return Certificates(_context(tls, "h2"), _context(tls, "http/1.1"))


def _context(tls: Tls, protocol: str) -> ssl.SSLContext:
    for path in filter(None, (tls.key_file, tls.certificate_file, tls.client_ca_file)):
        read_text(path)  # its error names the file, which OpenSSL's doesn't
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols([protocol])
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
    return context
