"""`antiphon models` and `antiphon status`: what a server runs, and how it is doing."""

import sys
from typing import Annotated

import typer
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from antiphon.v1 import operations_pb2 as operations
from antiphon_client import Credentials
from antiphon_client.cli.escaping import printable_json
from antiphon_client.cli.terminal import Server, connect, out
from antiphon_client.profiler.tables import mebibytes, table
from antiphon_client.wire import DEFAULT_ADDRESS

Json = Annotated[bool, typer.Option("--json", help="Print the server's whole answer as JSON.")]
# These calls are answered from memory, so a server that takes this long is not answering.
_TIMEOUT_S = 10.0


def models(
    as_json: Json = False, server: Server = DEFAULT_ADDRESS, *, credentials: Credentials
) -> None:
    """List the server's models, with their voices, languages and features."""
    with connect(server, credentials) as client:
        listed = client.list_models(timeout_s=_TIMEOUT_S)
    if as_json:
        sys.stdout.write(printable_json({"models": listed}))
        return
    defaults = {model.task: model.name for model in reversed(listed)}
    for model in listed:
        task = operations.Task.Name(model.task).removeprefix("TASK_").lower()
        role = f"the default for {task}" if defaults[model.task] == model.name else task
        state = ("ready", "green") if model.ready else ("not ready", "red")
        out.print(Text.assemble((model.name, "bold"), f": {role}, ", state))
        out.print(Padding(_facts(model), (0, 0, 1, 2), expand=False))


def _facts(model: operations.Model) -> Table:
    features = [field.name for field, _ in model.capabilities.ListFields()]
    features += ["deterministic"] * model.deterministic + ["realtime"] * model.realtime
    facts = [
        ("engine", model.engine),
        ("rate", f"{model.sample_rate_hz} Hz" if model.sample_rate_hz else ""),
        ("voices", ", ".join(model.voices)),
        ("languages", " ".join(model.languages)),
        ("written", " ".join(model.written_languages)),
        ("features", ", ".join(features)),
        *(("option", f"{o.name}={o.default_value}: {o.description}") for o in model.options),
    ]
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", min_width=9)
    for name, value in facts:
        if value:
            grid.add_row(name, value)
    return grid


def status(
    as_json: Json = False, server: Server = DEFAULT_ADDRESS, *, credentials: Credentials
) -> None:
    """Show the server's workers, their load and their memory, and why any has failed."""
    with connect(server, credentials) as client:
        node = client.get_status(timeout_s=_TIMEOUT_S)
    if as_json:
        sys.stdout.write(printable_json(node))
        return
    out.print(f"Antiphon {node.version} at {server}, pid {node.pid}\n")
    workers = table(
        ["worker", "state"], ["pid", "restarts", "active", "queued", "resident", "start-up"]
    )
    for worker in node.workers:
        ready = worker.state == operations.WORKER_STATE_READY
        workers.add_row(
            f"{worker.model}/{worker.replica}",
            Text(_state(worker), "green" if ready else "red"),
            str(worker.pid or "-"),
            str(worker.restarts),
            f"{worker.active}/{worker.capacity}",
            str(worker.queued),
            mebibytes(worker.rss_bytes),
            f"{worker.startup_ms / 1000:.1f} s",
        )
    out.print(workers, "")
    ledger = table(["ledger"], ["reserved", "capacity"])
    for entry in node.ledger:
        capacity = mebibytes(entry.capacity_bytes) if entry.capacity_bytes else "unknown"
        ledger.add_row(entry.resource, mebibytes(entry.reserved_bytes), capacity)
    out.print(ledger)
    out.print(f"\nThe host has {mebibytes(node.host_available_bytes)} available.")
    for gpu in node.accelerators:
        used = f"{mebibytes(gpu.used_bytes)} of {mebibytes(gpu.total_bytes)}"
        memory = f"has {used} in use" if gpu.total_bytes else "doesn't report its memory"
        out.print(f"{gpu.resource} ({gpu.name}) {memory}.")
    for worker in node.workers:
        if worker.last_error:
            heading = f"\n{worker.model}/{worker.replica} last failed: "
            out.print(Text.assemble((heading, "bold red"), worker.last_error), soft_wrap=True)
        for line in worker.log_tail:
            out.print(f"  {line}", style="dim", soft_wrap=True)


def _state(worker: operations.WorkerStatus) -> str:
    name = operations.WorkerState.Name(worker.state)
    return (
        "retiring"
        if worker.retiring
        else name.removeprefix("WORKER_STATE_").lower().replace("_", " ")
    )
