"""How every benchmark prints its figures: a Markdown table, under the machine that gave them."""

import os
import platform
import re
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    peer: str = ""
    target: str = ""
    met: bool | None = None
    """None where there is no target."""


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else platform.machine()}"


def settle() -> None:
    """Wait until this process is idle: a peer's threads spin for a while after it has run."""
    for _ in range(40):
        used_s = time.process_time()
        time.sleep(0.05)
        if time.process_time() - used_s < 0.005:
            return


def report(title: str, rows: list[Row], peer: str = "Peer") -> None:
    verdicts = {True: "met", False: "MISSED", None: ""}
    print(f"\n{title}, on {machine()}\n")
    print(f"| Measure | Antiphon | {peer} | Target | |\n|---|---|---|---|---|")
    for row in rows:
        print(f"| {row.measure} | {row.ours} | {row.peer} | {row.target} | {verdicts[row.met]} |")
