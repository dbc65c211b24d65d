"""How often the rules for American English read written forms as a list of pairs does.

python -m benchmarks.normalization PAIRS.jsonl [--misses]

Each line has `category`, `written` and `spoken`. Case, punctuation, spaces and "and" are ignored.
It also times the reading of a full segment, and of ten times as much.
"""

import argparse
import json
import re
import time
import timeit
from collections import defaultdict
from pathlib import Path

from benchmarks.report import Row, report
from tests.support.reading import said, spoken
from tests.support.texts import PARAGRAPH

SEGMENT_CHARACTERS = 300
UNITS = {
    "prose": PARAGRAPH,
    "figures": "Order 112-3456 of $45.10 ships on 3/4/2027 at 5 pm, in 3-5 days, to 12 Elm St. ",
    "one number": "1",
    "digits and spaces": "123 ",
    "digits and dashes": "1-",
    "a sum": "2 - ",
    "capitals": "A ",
    "lines": "Soup\n",
}


def letters(text: str) -> str:
    return "".join(word for word in re.findall(r"[^\W_]+", text.lower()) if word != "and")


def cost_ms(unit: str, characters: int, language: str) -> float:
    text = (unit * characters)[:characters]
    runs = timeit.repeat(lambda: spoken(text, language), timer=time.process_time, number=1)
    return min(runs) * 1000


def costs() -> list[Row]:
    rows = []
    for language in ("en-US", "de-DE"):
        for name, unit in UNITS.items():
            usual, long = (cost_ms(unit, n * SEGMENT_CHARACTERS, language) for n in (1, 10))
            rows.append(
                Row(f"{language}, {name}", f"{usual:.1f} ms, {long:.1f} ms ({long / usual:.0f}×)")
            )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pairs", type=Path)
    parser.add_argument("--misses", action="store_true", help="print each reading that differs")
    arguments = parser.parse_args()
    matches = defaultdict(list)
    for pair in map(json.loads, arguments.pairs.read_text().splitlines()):
        read = said(pair["written"])
        matches[pair["category"]].append(same := letters(read) == letters(pair["spoken"]))
        if arguments.misses and not same:
            print(f"{pair['written']} | {read} | {pair['spoken']}")
    matches["all"] = [same for results in matches.values() for same in results]
    rows = [Row(name, f"{sum(results)} of {len(results)}") for name, results in matches.items()]
    report("Readings that match the list", rows)
    report("CPU time to read 300 and 3,000 characters", costs())


if __name__ == "__main__":
    main()
