"""`python -m antiphon_server` is `antiphon serve`."""

import typer

from antiphon_server.commands import serve

if __name__ == "__main__":
    typer.run(serve)
