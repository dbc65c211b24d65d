"""`antiphon reload`: have a running server reread its configuration."""

from antiphon_client import Credentials
from antiphon_client.cli.terminal import Server, connect, out
from antiphon_client.wire import DEFAULT_ADDRESS


def reload(server: Server = DEFAULT_ADDRESS, *, credentials: Credentials) -> None:
    """Have the server reread its configuration, as on SIGHUP, and wait until that is in force."""
    with connect(server, credentials) as client:
        changes = client.reload().ListFields()
    out.print("reloaded" if changes else "reloaded; no model changed")
    for field, names in changes:
        out.print(f"{field.name}: {', '.join(names)}")
