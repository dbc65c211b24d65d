"""The look of the commands' tables in a terminal."""

from collections.abc import Mapping, Sequence

from rich.table import Column, Table
from rich.text import Text

# Every stage in the order that a call meets them, with what the call was doing meanwhile.
STAGES = {
    "validate": "checking the request",
    "admission_wait": "waiting for a slot",
    "input_wait": "waiting for the caller's input",
    "dispatch_wait": "on the way to the worker",
    "prepare": "preparing the model's input",
    "step_wait": "waiting for its turn to step",
    "prefill": "the model reading its input",
    "merge": "joining the batch",
    "decode": "the model generating",
    "finalize_wait": "waiting to be finished",
    "synth": "making the waveform",
    "pack": "encoding and sending",
    "client_wait": "waiting for the caller to read",
    "other": "everything else",
}
_BAR_COLUMNS = 12


def table(labels: Sequence[str], figures: Sequence[str] = ()) -> Table:
    """Columns of words on the left, then columns of figures."""
    columns = [Column(name, overflow="fold") for name in labels]
    columns += [Column(name, justify="right", overflow="fold") for name in figures]
    return Table(*columns, box=None, header_style="dim", pad_edge=False)


def in_stage_order(stage_ms: Mapping[str, float]) -> dict[str, float]:
    return {name: stage_ms[name] for name in [*STAGES, *stage_ms] if name in stage_ms}


def stage_table(title: str, stage_ms: Mapping[str, float]) -> Table:
    total_ms = sum(stage_ms.values())
    rows = table([title], ["ms", "share"])
    rows.columns[0].min_width = max(map(len, STAGES))
    rows.columns[1].min_width = 7
    rows.add_column(style="cyan", width=_BAR_COLUMNS)
    rows.add_column(style="dim")
    for name, time_ms in in_stage_order(stage_ms).items():
        share = time_ms / total_ms
        bar = "━" * round(share * _BAR_COLUMNS)
        rows.add_row(name, f"{time_ms:.1f}", f"{share:.0%}", bar, STAGES.get(name, ""))
    rows.add_row(Text("total", "bold"), Text(f"{total_ms:.1f}", "bold"))
    return rows


def mebibytes(size_bytes: int) -> str:
    return f"{size_bytes / 2**20:,.0f} MiB"
