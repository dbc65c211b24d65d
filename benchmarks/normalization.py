"""How often the rules for American English read written forms as a list of pairs does.

python -m benchmarks.normalization PAIRS.jsonl [--misses]

Each line has `category`, `written` and `spoken`. Case, punctuation, spaces and "and" are ignored.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path

from benchmarks.report import Row, report
from tests.support.reading import said


def letters(text: str) -> str:
    return "".join(word for word in re.findall(r"[^\W_]+", text.lower()) if word != "and")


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


if __name__ == "__main__":
    main()
