"""Workers are killed, frozen, fail to load and talk nonsense while callers check every result.

python -m benchmarks.faults [--faults N] [--seed N]
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.report import Row, report
from tests.support.faults import run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcome = run(Path(folder), arguments.faults, arguments.seed)

    calls = outcome.calls
    rows = [
        Row(f"Calls: {end}", str(n))
        for end, n in calls.most_common()
        if end not in ("wrong", "hung")
    ]
    rows += [
        Row(f"Calls: {end}", str(calls[end]), "", "0", not calls[end]) for end in ("wrong", "hung")
    ]
    for name, start in outcome.before.items():
        end = outcome.after[name]
        rows.append(Row(name, str(end), str(start), "as at the start", end == start))
    rows.append(Row("Nothing reserved after shutdown", str(outcome.released), met=outcome.released))
    kinds = ", ".join(f"{count} {fault}" for fault, count in outcome.faults.items())
    report(f"Faults under traffic ({kinds})", rows, peer="At the start")


if __name__ == "__main__":
    main()
