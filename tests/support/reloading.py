"""Changing a running server's configuration, with callers who check every result."""

from contextlib import contextmanager

import tomlkit

from tests.support.faults import Outcome, calling, holdings
from tests.support.harness import eventually
from tests.support.scripted import model, scripted_server


def rewrite(server, *tables):
    text = "".join(tables).replace("@CONTROL@", str(server.folder))
    (server.folder / "antiphon.toml").write_text(text)


@contextmanager
def limited(server, **limits):
    """Change limits for a block, so that a short time limit can end nothing outside it."""
    path = server.folder / "antiphon.toml"
    settings = tomlkit.parse(before := path.read_text())
    settings.setdefault("limits", {}).update(limits)
    path.write_text(tomlkit.dumps(settings))
    server.client.reload()
    try:
        yield
    finally:
        path.write_text(before)
        server.client.reload()


def reload_under_load(folder, reloads):
    """Each reload replaces both models, and adds or removes a third."""

    def tables(number):
        options = {"decode_ms": 5 + number / 100}
        extra = [model("extra")] * (number % 2)
        return (
            model("voice", options=options),
            model("ears", "scripted-asr", options=options),
            *extra,
        )

    outcome = Outcome()
    with scripted_server(folder, *tables(0)) as server:
        with calling(server, outcome):
            for number in range(1, reloads + 1):
                rewrite(server, *tables(number))
                assert server.client.reload().replaced == ["voice", "ears"]
        eventually(
            lambda: not any(worker.retiring for worker in server.client.get_status().workers)
        )
        outcome.after = holdings(server)
    outcome.released = "with 0 bytes still reserved" in server.log
    return outcome
