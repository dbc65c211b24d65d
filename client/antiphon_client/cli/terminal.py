"""What the commands share: the two consoles, their errors, and the way to a server."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import grpc
import typer
from rich.console import RenderableType
from rich.live import Live
from rich.text import Text

from antiphon_client import AntiphonError, Client, Credentials, Transcript
from antiphon_client.cli.escaping import EscapingConsole
from antiphon_client.local import LocalServer

# Markup is off because much of what is printed comes from the user or the server. A pipe has no
# width of its own, and should not have a table's rows folded.
out = EscapingConsole(
    markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160
)
err = EscapingConsole(markup=False, emoji=False, highlight=False, stderr=True)

Server = Annotated[
    str, typer.Option(envvar="ANTIPHON_SERVER", metavar="HOST:PORT", help="Or unix:PATH.")
]
INT32_MAX = 2**31 - 1
UINT32_MAX = 2**32 - 1


class CommandError(Exception):
    """Ends a command with this message and status 1."""


def complain(kind: str, message: str) -> None:
    style = "bold red" if kind == "error" else "bold yellow"
    err.print(Text.assemble((f"{kind}: ", style), message), soft_wrap=True)


@contextmanager
def reaching(address: str) -> Iterator[None]:
    """Explains the failures that mean that no Antiphon server is at the address."""
    absent = {
        grpc.StatusCode.UNAVAILABLE,
        grpc.StatusCode.UNIMPLEMENTED,
        grpc.StatusCode.DEADLINE_EXCEEDED,
    }
    try:
        yield
    except AntiphonError as error:
        if error.reason or error.code not in absent:
            raise
        raise CommandError(
            f"no server answers at {address}. Start one with `antiphon serve`, or name another "
            f"with --server or ANTIPHON_SERVER. If it uses TLS, check the --tls-* options."
            f"\ngRPC said: {error.message}"
        ) from None


@contextmanager
def connect(address: str, credentials: Credentials) -> Iterator[Client]:
    with reaching(address), Client(address, credentials) as client:
        yield client


def own_server(
    config: Path | None, credentials: Credentials, models: Sequence[str] = ()
) -> LocalServer:
    """Its warnings and download bars reach the terminal, but not its line for each call."""
    level = os.environ.get("ANTIPHON_LOG_LEVEL", "warning")
    return LocalServer(
        config, credentials=credentials, env={"ANTIPHON_LOG_LEVEL": level}, models=models
    )


@contextmanager
def progress(first: RenderableType = "") -> Iterator[Live]:
    """A line on standard error that is redrawn in place, on a terminal, and erased at the end."""
    # Results that are bound for a pipe must not be diverted to the terminal.
    live = Live(first, console=err, transient=True, redirect_stdout=sys.stdout.isatty())
    if err.is_interactive:
        with live:
            yield live
    else:
        yield live


def show_interim(line: Live, transcript: Transcript, indent: str = "") -> None:
    """The stable text is plain, and what may still change is dim."""
    stable = transcript.stable_text
    if line.is_started:
        line.update(Text.assemble(indent, stable, (transcript.text[len(stable) :], "dim italic")))
    else:
        err.print(f"{indent}... {transcript.text}", soft_wrap=True)
