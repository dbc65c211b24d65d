"""How a client proves who it is, and how it checks the server."""

import re
import ssl
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypeAlias, TypeVar

import grpc

from antiphon_client import wire

File: TypeAlias = str | PathLike[str]
Stub = TypeVar("Stub")


@dataclass(frozen=True, kw_only=True)
class Credentials:
    """Any of the TLS fields turns TLS on. Files are PEM, and a bad one raises ValueError."""

    token: str = field(default="", repr=False)
    """Sent with every call, with or without TLS."""
    tls: bool = False
    ca_file: File | None = None
    """The authorities to trust, in place of gRPC's own list of public ones."""
    certificate_file: File | None = None
    """This client's certificate, for mutual TLS."""
    key_file: File | None = None
    server_name: str = ""
    """The name on the server's certificate, where that is not the host in the address."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[!-~]*", self.token):
            raise ValueError("a token is printable ASCII, with no spaces or line breaks")
        if bool(self.certificate_file) != bool(self.key_file):
            raise ValueError("a client certificate and its key go together; give both files")
        _tls(self)  # so that a bad file is reported where it is named


def open_channel(address: str, credentials: Credentials, service_config: str = "") -> grpc.Channel:
    options = _options(address, credentials, service_config)
    if tls := _tls(credentials):
        return grpc.secure_channel(address, tls, options)
    return grpc.insecure_channel(address, options)


def open_async_channel(
    address: str, credentials: Credentials, service_config: str = ""
) -> grpc.aio.Channel:
    options = _options(address, credentials, service_config)
    if tls := _tls(credentials):
        return grpc.aio.secure_channel(address, tls, options)
    return grpc.aio.insecure_channel(address, options)


def with_token(stub: Stub, credentials: Credentials) -> Stub:
    """gRPC's call credentials need TLS, which a client beside a sidecar proxy does not have."""
    if credentials.token:
        metadata = (("authorization", f"Bearer {credentials.token}"),)
        for name, method in vars(stub).items():
            setattr(stub, name, partial(method, metadata=metadata))
    return stub


def _options(
    address: str, credentials: Credentials, service_config: str
) -> list[tuple[str, int | str]]:
    options: list[tuple[str, int | str]] = [*wire.channel_options(address)]
    if credentials.server_name:
        options.append(("grpc.ssl_target_name_override", credentials.server_name))
    if service_config:
        options.append(("grpc.service_config", service_config))
    return options


def _tls(given: Credentials) -> grpc.ChannelCredentials | None:
    files = given.ca_file, given.key_file, given.certificate_file
    if not (given.tls or given.server_name or any(files)):
        return None
    contents = [Path(file).read_bytes() if file else None for file in files]
    # gRPC would report a bad file only as a server that doesn't answer.
    trial = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if given.ca_file:
            trial.load_verify_locations(given.ca_file)
    except ssl.SSLError:
        raise ValueError(f"{given.ca_file} holds no PEM certificate") from None
    try:
        if given.certificate_file:
            trial.load_cert_chain(given.certificate_file, given.key_file, password="")
    except ssl.SSLError:
        raise ValueError(
            f"{given.certificate_file} and {given.key_file} are not a PEM certificate and its "
            "unencrypted key"
        ) from None
    return grpc.ssl_channel_credentials(*contents)
