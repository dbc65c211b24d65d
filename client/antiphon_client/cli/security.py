"""The token and TLS options, which every command that calls a server takes."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from antiphon_client import Credentials
from antiphon_client.cli.files import read_text
from antiphon_client.cli.terminal import CommandError


def _option(flag: str, meaning: str, metavar: str | None = "FILE") -> Any:
    variable = "ANTIPHON" + flag[1:].upper().replace("-", "_")
    return typer.Option(
        flag, envvar=variable, metavar=metavar, help=meaning, rich_help_panel="Security"
    )


def _read_token(path: Path) -> str:
    token = "".join(read_text(path)).strip()
    if "\n" in token or "," in token or token.startswith("#"):
        raise CommandError(
            f"{path} has several lines, several tokens or a comment, as a server's list of tokens "
            "may; a client sends one token, so give --token-file a file that holds only that "
            "token, or set ANTIPHON_TOKEN to it"
        )
    return token


def _credentials(
    *,
    # There is no --token, because every user of a machine can read a command line.
    token_file: Annotated[
        Path | None, _option("--token-file", "Holds the token. Or set ANTIPHON_TOKEN.")
    ] = None,
    tls: Annotated[bool, _option("--tls", "Use TLS. The options below imply it.", None)] = False,
    tls_ca: Annotated[Path | None, _option("--tls-ca", "The authorities to trust.")] = None,
    tls_certificate: Annotated[
        Path | None, _option("--tls-certificate", "Your certificate, for mutual TLS.")
    ] = None,
    tls_key: Annotated[Path | None, _option("--tls-key", "That certificate's key.")] = None,
    tls_server_name: Annotated[
        str, _option("--tls-server-name", "The name on the server's certificate.", "NAME")
    ] = "",
) -> Credentials:
    try:
        token = os.environ.get("ANTIPHON_TOKEN", "")
        if token_file:
            token = _read_token(token_file)
        return Credentials(
            token=token.strip(),
            tls=tls,
            ca_file=tls_ca,
            certificate_file=tls_certificate,
            key_file=tls_key,
            server_name=tls_server_name,
        )
    except ValueError as error:
        raise CommandError(error) from None


def with_security_options(command: Callable[..., None]) -> Callable[..., None]:
    """Put those options in the place of a command's `credentials` parameter."""
    shared = inspect.signature(_credentials).parameters

    @functools.wraps(command)
    def run(**options: Any) -> None:
        credentials = _credentials(**{name: options.pop(name) for name in shared})
        command(**options, credentials=credentials)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "credentials"]
    run.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    run.__annotations__ = {p.name: p.annotation for p in (*own, *shared.values())}
    return run
