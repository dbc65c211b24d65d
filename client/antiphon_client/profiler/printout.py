"""A report, for the terminal."""

from rich.console import Console
from rich.text import Text

from antiphon_client.profiler import figures
from antiphon_client.profiler.report import Report
from antiphon_client.profiler.tables import table

_STYLES = {True: "green", False: "bold red", None: "yellow"}


def show(report: Report, console: Console) -> None:
    for model, levels in figures.by_model(report).items():
        for sheet in figures.model_sheets(levels):
            _show_sheet(console, sheet, f"{model}: ")
        if capacity := figures.capacity(report, levels):
            console.print(f"{capacity}\n", style="bold cyan")
    _show_sheet(console, figures.worker_sheet(report))
    for worker in report.status.workers if report.status else []:
        console.print(figures.plan(worker))
    for line in figures.node_memory(report):
        console.print(line)
    if report.checks:
        console.print("\nChecks", style="bold")
    for check in report.checks:
        verdict = (figures.VERDICTS[check.passed], _STYLES[check.passed])
        row = Text.assemble(verdict, f"  {check.name:<20} ", (check.detail, "dim"))
        console.print(row, soft_wrap=True)


def _show_sheet(console: Console, sheet: figures.Sheet, prefix: str = "") -> None:
    rows = table(sheet.labels, sheet.figures)
    for row in sheet.rows:
        rows.add_row(*row)
    console.print(prefix + sheet.title, style="bold")
    console.print(rows, "")
