"""Workers are killed, frozen, poisoned and reloaded while callers check every result.

python -m benchmarks.faults [--faults N] [--servers N] [--reloads N] [--seed N]

Several servers share the faults and run at once, which keeps the machine busy.
"""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.report import Row, report
from tests.support.faults import Outcome, run
from tests.support.reloading import reload_under_load

HARMLESS = ("right", "right after a loss", "turned away")


def faulted(faults: int, seed: int) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        return run(Path(folder), faults, seed)


def rows(outcomes: list[Outcome], harmless: tuple[str, ...]) -> list[Row]:
    calls = sum((outcome.calls for outcome in outcomes), Counter())
    harmed = {end: count for end, count in calls.items() if end not in harmless}
    table = [Row(f"Calls: {end}", str(calls[end])) for end in harmless]
    table.append(
        Row("Calls that failed, hung or were wrong", str(harmed or 0), "", "0", not harmed)
    )
    for end, count in sum((outcome.poisons for outcome in outcomes), Counter()).items():
        table.append(Row(f"Poison requests: {end}", str(count), met=end == "POISON_REQUEST"))
    for name in outcomes[0].before:
        start, end = (sum(getattr(o, when)[name] for o in outcomes) for when in ("before", "after"))
        table.append(Row(name, str(end), str(start), "as at the start", end == start))
    released = all(outcome.released for outcome in outcomes)
    return [*table, Row("Nothing reserved after shutdown", str(released), met=released)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--servers", type=int, default=2)
    parser.add_argument("--reloads", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.faults:
        seeds = range(arguments.seed, arguments.seed + arguments.servers)
        with ProcessPoolExecutor(len(seeds)) as pool:
            outcomes = list(pool.map(faulted, [arguments.faults // len(seeds)] * len(seeds), seeds))
        faults = sum((outcome.faults for outcome in outcomes), Counter())
        kinds = ", ".join(f"{count} {fault}" for fault, count in faults.items())
        report(f"Faults under traffic ({kinds})", rows(outcomes, HARMLESS), peer="At the start")
    if arguments.reloads:
        with tempfile.TemporaryDirectory() as folder:
            outcome = reload_under_load(Path(folder), arguments.reloads)
        title = f"{arguments.reloads} reloads under traffic"
        report(title, rows([outcome], ("right",)), peer="At the start")


if __name__ == "__main__":
    main()
